package sidecar

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/reaper"
)

var latencyBuckets = []float64{50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 10e-3, 50e-3, 0.25, 1, 10}

// Every counter starts at 0, since Prometheus's increase misses one that first appears as 1.
var (
	countedActions = []events.Action{
		events.LeaseReclaimed, events.LeaseStale, events.LeaseUnknown, events.ReclaimFailed,
		events.HookFailed, events.BackendDegraded, events.ReloadFailed,
	}
	reasonsOfAnySource = []leases.Reason{leases.OwnerExited, leases.OwnerMissing, leases.PIDReused, leases.Rebooted, leases.ContainerEnded}
)

// metricSet holds the metrics. It is nil if the sidecar serves none.
type metricSet struct {
	set     *metrics.Set
	latency *metrics.PrometheusHistogram
}

func newMetricSet(o reaper.Options) *metricSet {
	metrics.ExposeMetadata(true)
	m := &metricSet{set: metrics.NewSet()}
	m.latency = m.set.NewPrometheusHistogramExt("leasereap_reclaim_latency_seconds", latencyBuckets)
	for _, action := range countedActions {
		m.events(action)
	}
	m.expectReclaims(o.Sources)
	m.reloaded()
	m.gauge(fmt.Sprintf("leasereap_build_info{version=%q,goversion=%q}", o.Version, runtime.Version()), 1)
	return m
}

func (m *metricSet) gauge(name string, n int) { m.set.GetOrCreateGauge(name, nil).Set(float64(n)) }

func (m *metricSet) flag(name string, set bool) { m.gauge(name, map[bool]int{true: 1}[set]) }

func (m *metricSet) events(action events.Action) *metrics.Counter {
	return m.set.GetOrCreateCounter(fmt.Sprintf("leasereap_events_total{action=%q}", action))
}

// reclaims returns a counter. A source's name is printable, so %q quotes it as
// Prometheus expects.
func (m *metricSet) reclaims(source string, reason leases.Reason) *metrics.Counter {
	return m.set.GetOrCreateCounter(fmt.Sprintf("leasereap_reclaims_total{source=%q,reason=%q}", source, reason))
}

// expectReclaims creates, at 0, a counter for each source and each reason that can apply to it.
func (m *metricSet) expectReclaims(sources []reaper.Source) {
	if m == nil {
		return
	}
	for _, s := range sources {
		formats := []string{"leasereap", "prime-agent"}
		if s.Format != nil {
			formats = []string{s.Format.Name}
		}
		for _, format := range formats {
			name := cmp.Or(s.Name, format)
			for _, reason := range reasonsOfAnySource {
				m.reclaims(name, reason)
			}
			if s.Format == nil || s.Format.Locked != nil {
				m.reclaims(name, leases.LockReleased)
				m.reclaims(name, leases.TakenOver)
			}
			if s.ExpireUnknownAfter > 0 {
				m.reclaims(name, leases.Expired)
			}
		}
	}
}

const lastReload = "leasereap_config_last_reload_successful"

func (m *metricSet) reloaded() {
	if m != nil {
		m.flag(lastReload, true)
	}
}

func (m *metricSet) observe(e events.Event) {
	m.events(e.Event.Action).Inc()
	switch reason := leases.Reason(e.Event.Reason); {
	case e.Event.Action == events.ReloadFailed:
		m.flag(lastReload, false)
	// A recovered tombstone was counted when it was made, unless it comes from a takeover.
	case e.Event.Action == events.LeaseReclaimed && (!e.Lease.Recovered || reason == leases.TakenOver):
		m.reclaims(e.Lease.Source, reason).Inc()
	}
	if e.Lease.Latency > 0 {
		m.latency.Update(float64(e.Lease.Latency) / 1e6)
	}
}

func (m *metricSet) update(stats reaper.Stats) {
	m.flag("leasereap_folder_stalled", stats.Stalled != "")
	m.gauge(`leasereap_leases{verdict="alive"}`, stats.Alive)
	m.gauge(`leasereap_leases{verdict="dead"}`, stats.Dead)
	m.gauge(`leasereap_leases{verdict="unknown"}`, stats.Unknown)
	m.gauge("leasereap_event_backlog", stats.Backlog)
	for _, name := range []string{stats.Backend, cmp.Or(stats.StandIn, stats.Backend)} {
		m.gauge(fmt.Sprintf("leasereap_backend{backend=%q}", name), 1)
	}
}

func (s *Sidecar) serveMetrics(address string, o reaper.Options) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "leasereap: metrics at http://%s/metrics\n", listener.Addr())
	server := http.Server{Handler: s.metricsHandler(o), ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { output.Warn(server.Serve(listener)) }()
	return nil
}

func (s *Sidecar) metricsHandler(o reaper.Options) http.Handler {
	s.metrics = newMetricSet(o)
	s.observers = append(s.observers, s.metrics.observe)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.serveHealth)
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		stats, err := s.health()
		s.metrics.flag("leasereap_loop_up", err == nil)
		if err == nil { // or else the gauges keep their last values
			s.metrics.update(stats)
		}
		var page strings.Builder
		s.metrics.set.WritePrometheus(&page)
		metrics.WriteProcessMetrics(&page)
		metrics.WriteFDMetrics(&page)
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		writeWithHelp(w, page.String())
	})
	return mux
}
