// Package sidecar connects a reaper to its surroundings: the event file or stream,
// metrics and health checks, systemd, reloads and a progress line.
package sidecar

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/reaper"
)

// Options says what to attach to a reaper.
type Options struct {
	// Reaper configures the reaper. New overwrites its Events, Observe and Warn.
	Reaper reaper.Options
	// Out gets the events if EventFile has no Path.
	Out       *os.File
	EventFile EventFile
	// MetricsAddress, if not empty, is the HOST:PORT of /metrics and /healthz.
	MetricsAddress string
}

// EventFile holds the arguments of events.OpenSharedFile.
type EventFile struct {
	Path    string
	MaxSize int64
	Keep    int
	Access  *events.FileAccess
}

// Sidecar is a reaper with its outputs attached.
type Sidecar struct {
	*reaper.Reaper
	screen    *output.Screen // of stderr
	file      *events.LogFile
	metrics   *metricSet
	observers []func(events.Event)
	stats     func(context.Context) (reaper.Stats, error) // Reaper.Stats, except in tests
}

// New makes a Sidecar. What it starts lasts until the program exits.
func New(options Options) (s *Sidecar, err error) {
	o := options.Reaper
	// A reader that closes the pipe must not stop leases from being freed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	s = &Sidecar{screen: &output.Screen{}}
	sink := s.screen.SinkFor(options.Out)
	o.Events = events.SinkFunc(func(e events.Event) error { return sink.Write(e) })
	o.Warn = func(err error) {
		output.Warn(fmt.Errorf("cannot write events: %w; leases are still freed, and their events wait in tombstones", err))
	}
	o.Observe = func(e events.Event) {
		if e.Event.Action == events.WatchStarted {
			go returnMemory()
		}
		for _, observe := range s.observers {
			observe(e)
		}
	}
	s.Reaper, err = reaper.New(o)
	if err != nil {
		return nil, err
	}
	s.stats = s.Stats
	if options.MetricsAddress != "" {
		if err := s.serveMetrics(options.MetricsAddress, o); err != nil {
			return nil, fmt.Errorf("--metrics: %w", err)
		}
	}
	if f := options.EventFile; f.Path != "" {
		s.file, err = events.OpenSharedFile(f.Path, f.MaxSize, f.Keep, f.Access)
		if err != nil {
			return nil, fmt.Errorf("--events: %w", err)
		}
		sink = s.file
	}
	return s, nil
}
