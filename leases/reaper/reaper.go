// Package reaper frees the records of processes that have exited: it discovers
// them, judges them, watches their owners, reclaims, and reports.
//
// It removes a record only on a dead verdict, and never signals an owner.
package reaper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/internal/evidence"
	"github.com/leasereap/leasereap/leases/internal/presence"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/watcher"
)

// Options configures a Reaper. Sources and Events are required.
type Options struct {
	Sources []Source
	// Events receives every event, in order, on a goroutine of its own.
	Events events.Sink
	// DryRun reports dead records as lease-stale and changes nothing on disk.
	DryRun bool
	// Backend is "auto", the default, or one of watcher.Backends.
	Backend string
	// Early, with the ebpf back end, reclaims as soon as an owner's last thread
	// begins to exit. Its ports and kernel locks may still be held then; a lock
	// on the record itself is waited for.
	Early bool
	// PollInterval is for owners and folders that send no notice. The default
	// is a second.
	PollInterval time.Duration
	// Version is the service.version of events.
	Version string
	// Observe, if not nil, sees each event as it arises, even while Events is
	// stalled. Its calls never overlap, and it must not block.
	Observe func(events.Event)
	// Warn, if not nil, hears when Events starts to fail. It may be called on
	// any goroutine.
	Warn func(error)
	// Labels go into every event.
	Labels events.Labels
}

// Reaper serves a set of sources. Run it once, with Watch or with Sweep.
type Reaper struct {
	options  Options
	sources  []*source.Source
	requests chan func(*session) // run by the session
}

// ErrIncomplete is what Sweep returns if it wrote any reclaim-failed event.
var ErrIncomplete = errors.New("not everything could be cleared: see the reclaim-failed events")

// New checks the options. It touches no source.
func New(o Options) (*Reaper, error) {
	if o.Events == nil {
		return nil, errors.New("reaper: Options.Events is nil")
	}
	if o.PollInterval <= 0 {
		o.PollInterval = time.Second
	}
	if err := cmp.Or(watcher.Options{Backend: o.Backend, Early: o.Early}.Check(), o.Labels.Check()); err != nil {
		return nil, err
	}
	sources, err := prepare(o.Sources)
	return &Reaper{options: o, sources: sources, requests: make(chan func(*session))}, err
}

// Watch frees each record the moment that its owner exits. It returns nil once
// ctx is done, or an error if it cannot start.
func (r *Reaper) Watch(ctx context.Context) error {
	s, err := r.start(false)
	if err != nil {
		return err
	}
	defer s.stop()
	s.serve(ctx, func() bool { return false })
	return nil
}

// Beside sweeps, and then watches for as long as work runs. It ends with one more
// look, for what work left behind. If ctx is done before the sweep is, Beside
// returns its error and does not call work; after that, ctx has no effect.
func (r *Reaper) Beside(ctx context.Context, work func()) error {
	s, err := r.start(false)
	if err != nil {
		return err
	}
	defer s.stop()
	presence.MarkVolumes(evidence.Exposed)
	s.serve(ctx, s.settled)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if s.contained { // what work writes has to look newer than the watch
		time.Sleep(time.Until(s.shared.Began.Add(mtimeLag)))
	}
	ctx = context.WithoutCancel(ctx)
	working, done := context.WithCancel(ctx)
	go func() {
		defer done()
		work()
	}()
	s.serve(working, func() bool { return false })
	s.discovery.Refresh()
	s.serve(ctx, func() bool { return s.located })
	for _, w := range s.workers {
		w.Recheck()
	}
	s.serve(ctx, s.settled)
	return nil
}

// Reload replaces the sources of a running Watch. Those that are unchanged go on
// undisturbed. If any is invalid, nothing changes.
func (r *Reaper) Reload(ctx context.Context, sources []Source) error {
	prepared, err := prepare(sources)
	if err != nil {
		return err
	}
	return r.request(ctx, func(s *session, done func()) { s.reload(prepared, done) })
}

// ReloadFrom is Reload for the sources that load returns. It also reports a failure
// as a reload-failed event.
func (r *Reaper) ReloadFrom(ctx context.Context, load func() ([]Source, error)) error {
	sources, err := load()
	if err == nil {
		err = r.Reload(ctx, sources)
	}
	if err != nil && ctx.Err() == nil {
		_ = r.request(ctx, func(s *session, done func()) { s.delivery.ReloadFailed(err); done() })
	}
	return err
}

// request has the session call f, and waits until that calls done.
func (r *Reaper) request(ctx context.Context, f func(s *session, done func())) error {
	finished := make(chan struct{})
	select {
	case r.requests <- func(s *session) { f(s, func() { close(finished) }) }:
	case <-ctx.Done():
	}
	select {
	case <-finished:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Sweep makes one pass. It waits a few seconds for a busy guard, a short grace
// or a half-written record, and for as long as it takes to write the events.
func (r *Reaper) Sweep(ctx context.Context) error {
	s, err := r.start(true)
	if err != nil {
		return err
	}
	s.serve(ctx, s.settled)
	s.delivery.Flush(ctx)
	s.stop()
	switch status := s.delivery.Status(); {
	case status.Err != nil:
		return fmt.Errorf("cannot write events (those of reclaims stay in tombstones for the next run): %w", status.Err)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case status.Failed:
		return ErrIncomplete
	}
	return nil
}
