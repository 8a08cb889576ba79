package reaper

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/internal/delivery"
	"github.com/leasereap/leasereap/leases/internal/discovery"
	"github.com/leasereap/leasereap/leases/internal/evidence"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/notify"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/internal/state"
	"github.com/leasereap/leasereap/leases/internal/task"
	"github.com/leasereap/leasereap/leases/internal/worker"
	"github.com/leasereap/leasereap/watcher"
)

const (
	// safetyPeriod is how often we check for changes that raise no event.
	safetyPeriod = time.Minute
	// flushTime is how long a stop waits for hooks, and for a reader of events.
	flushTime = 2 * time.Second
	// mtimeLag is how far a file's time may be behind the clock: a tick of the kernel, and some.
	mtimeLag = 15 * time.Millisecond
)

// session wires the parts together for one Watch, Sweep or Beside. Its goroutine
// starts and halts workers. It touches no folder, and is not on an exit's path.
type session struct {
	sources   []*source.Source
	requests  <-chan func(*session)
	settings  *source.Settings
	backend   string
	contained bool

	group     *task.Group
	delivery  *delivery.Delivery
	owners    *worker.Owners
	discovery *discovery.Discovery
	projects  *projectSet
	shared    *worker.Shared
	workers   map[source.Key]folderWorker
	limits    map[uint64]*task.Limit // of the workers on each filesystem

	located     bool     // the workers are those that the paths lead to
	whenLocated []func() // reloads that wait for that
	announced   bool     // watch-started has been posted
	safety      *time.Ticker
	lastSafety  time.Time
	passes      int // safety passes so far
	started     int // workers so far

	cancelMounts func()
	hearsMounts  bool
	remounted    atomic.Bool // since the last safety pass
}

type folderWorker struct {
	*worker.Running
	locations []source.Location
	serial    int // decides its turn in the safety pass
}

// start begins a session. A sweep looks once, and watches nothing.
func (r *Reaper) start(once bool) (*session, error) {
	o := r.options
	here, contained, err := evidence.Here()
	if err != nil {
		return nil, err
	}
	s := &session{requests: r.requests, contained: contained, workers: map[source.Key]folderWorker{}, limits: map[uint64]*task.Limit{}, announced: once, lastSafety: time.Now()}
	s.settings = &source.Settings{Policy: lifecycle.Policy{Once: once, Notes: !o.DryRun, PollInterval: o.PollInterval}, DryRun: o.DryRun}
	s.delivery = delivery.New(delivery.Options{Sink: o.Events, Observe: o.Observe, Warn: o.Warn, Here: here, Version: o.Version, Labels: o.Labels, GiveUp: once})
	var w watcher.Watcher
	// A sweep pins nothing, but a back end that was named still has to work.
	if !once || o.Backend != "" && o.Backend != "auto" {
		w, err = watcher.New(watcher.Options{Backend: o.Backend, Early: o.Early, Interval: o.PollInterval, Degraded: s.delivery.Degraded})
		if err != nil {
			return nil, err
		}
		s.backend = w.Name()
	}
	s.delivery.Start()
	s.safety = time.NewTicker(safetyPeriod)
	if once {
		s.safety.Stop()
	} else {
		s.settings.Notifier = notify.New(func(err error) { s.delivery.Degraded("poll", err) })
	}
	s.owners = worker.NewOwners(w)
	s.group = task.NewGroup(func(t task.Subject) { s.delivery.FolderFailed(t.Path, t.Source, delivery.ErrStalled) })
	s.shared = &worker.Shared{Processes: s.owners, Outbox: s.delivery, Once: once, PollInterval: o.PollInterval, Began: time.Now()}
	s.discovery = discovery.New(discovery.Options{Group: s.group, Notifier: s.settings.Notifier, PollInterval: o.PollInterval, Failed: s.delivery.FolderFailed})
	s.projects = newProjectSet(s.group, s.discovery, o.DryRun)
	s.shared.UseProject, s.settings.UseProject = s.projects.use, s.projects.useFolder
	s.cancelMounts = func() {}
	if !once {
		s.projects.finder = newProjectFinder(s.group, s.projects.use)
		s.cancelMounts, s.hearsMounts = notify.Mounts(s.mountsChanged)
	}
	s.reload(r.sources, func() {})
	return s, nil
}

// serve runs the session until done reports true, or ctx is done.
func (s *session) serve(ctx context.Context, done func() bool) {
	for ctx.Err() == nil {
		s.followDiscovery()
		if !s.announced && s.reached(task.Judged) {
			s.announced = true
			s.delivery.Announce(events.WatchStarted, s.backend, s.describe())
		}
		if s.projects.mayDrop.Load() && s.reached(task.Judged) {
			s.projects.mayDrop.Store(false)
			s.projects.dropUnused()
		}
		if done() {
			return
		}
		select {
		case <-s.group.Changed():
		case request := <-s.requests:
			request(s)
		case <-s.safety.C:
			s.safetyPass()
		case <-ctx.Done():
		}
	}
}

func (s *session) settled() bool { return s.announced && s.reached(task.Settled) }

// reached asks twice, since the records just read may have named a new project.
func (s *session) reached(stage task.Stage) bool {
	if !s.located || !s.group.Reached(stage) {
		return false
	}
	s.followDiscovery()
	return s.located && s.group.Reached(stage)
}

// followDiscovery halts the workers of folders that have gone, and then starts or updates the rest.
func (s *session) followDiscovery() {
	var changes map[source.Key][]source.Location
	changes, s.located = s.discovery.Changes()
	if !s.located {
		return
	}
	for key, locations := range changes {
		if w, ok := s.workers[key]; ok && len(locations) == 0 {
			w.Halt()
			delete(s.workers, key)
		}
	}
	for key, locations := range changes {
		switch w, ok := s.workers[key]; {
		case slices.Equal(locations, w.locations):
		case ok:
			w.Reconfigure(source.NewFolder(key, locations, s.settings))
			s.workers[key] = folderWorker{w.Running, locations, w.serial}
		default:
			s.started++
			s.workers[key] = folderWorker{worker.Start(s.group, s.limitFor(key), s.shared, source.NewFolder(key, locations, s.settings)), locations, s.started}
		}
	}
	for _, done := range s.whenLocated {
		done()
	}
	s.whenLocated = nil
}

func (s *session) limitFor(key source.Key) *task.Limit {
	if s.limits[key.Device()] == nil {
		s.limits[key.Device()] = task.NewLimit()
	}
	return s.limits[key.Device()]
}

// reload keeps the sources that are unchanged, and calls done once the workers
// have been told of the rest.
func (s *session) reload(sources []*source.Source, done func()) {
	for i, fresh := range sources {
		if old := slices.IndexFunc(s.sources, func(old *source.Source) bool { return reflect.DeepEqual(old.Spec, fresh.Spec) }); old >= 0 {
			sources[i] = s.sources[old]
		}
	}
	s.sources, s.whenLocated = sources, append(s.whenLocated, done)
	s.discovery.SetSources(source.Split(sources))
	s.projects.setSources(sources)
}

// mountsChanged waits for the safety pass on a host, where containers come and go all day. In
// a container, a presence lock keeps an unmounted filesystem alive, so we have to look now.
func (s *session) mountsChanged() {
	s.remounted.Store(true)
	if s.contained {
		s.discovery.Refresh()
	}
}

// safetyPass catches what raises no event: a new mount, a change on a network filesystem,
// another sidecar's crash, and a sleep of the machine, during which our timers stand still.
// It looks wherever one of these can have happened, and at a few of the rest in turn.
func (s *session) safetyPass() {
	now := time.Now()
	slept := (now.Round(0).Sub(s.lastSafety) - now.Sub(s.lastSafety)).Abs() > 2*time.Second
	s.lastSafety, s.passes = now, s.passes+1
	s.projects.mayDrop.Store(true)
	everywhere := s.remounted.Swap(false) || !s.hearsMounts || slept
	if everywhere {
		s.discovery.Refresh()
	} else {
		s.discovery.RefreshSome(s.passes)
	}
	for _, w := range s.workers {
		switch active := w.WasActive(); {
		case slept:
			w.Recheck()
		case active || everywhere || discovery.HasTurn(w.serial, len(s.workers), s.passes):
			w.List()
		}
	}
}

// stop finishes what is under way, within a limit. It leaves behind only a call
// to a filesystem that hangs, and a write to a reader that has stalled.
func (s *session) stop() {
	s.safety.Stop()
	s.cancelMounts()
	if s.projects.finder != nil {
		s.projects.finder.enable(false)
	}
	s.discovery.SetSources(nil, nil)
	for _, w := range s.workers {
		w.Halt()
	}
	for _, done := range s.whenLocated {
		done()
	}
	s.flush(flushTime)
	s.delivery.EndHooks()
	if !s.settings.Policy.Once {
		s.delivery.Announce(events.WatchStopped, s.backend, "stopped watching")
		s.settings.Notifier.Close()
	}
	s.flush(flushTime / 4)
	s.delivery.Close()
	s.owners.Close()
	s.group.Close()
	state.StopSyncing(flushTime)
}

func (s *session) flush(limit time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for !s.group.Reached(task.Located|task.Finished) && ctx.Err() == nil {
		select {
		case <-s.group.Changed():
		case <-ctx.Done():
		}
	}
	s.delivery.Flush(ctx)
}

// describe is the message of watch-started.
func (s *session) describe() string {
	var found, sought []string
	for _, w := range s.workers {
		for _, l := range w.locations {
			found = append(found, l.String())
		}
	}
	placed, _ := source.Split(s.sources)
	for _, each := range placed {
		sought = append(sought, each.Path)
	}
	slices.Sort(found)
	if len(found) == 0 {
		return "found nothing to watch yet; waiting for " + list(sought)
	}
	stats, noun := s.stats(), "records"
	records := stats.Alive + stats.Dead + stats.Unknown
	if records == 1 {
		noun = "record"
	}
	return fmt.Sprintf("watching %d %s with %s in %s", records, noun, s.backend, list(slices.Compact(found)))
}

func list(paths []string) string {
	const most = 12
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
	}
	return strings.Join(paths, ", ")
}
