package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/internal/delivery"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/internal/state"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/reaper"
	"github.com/leasereap/leasereap/leases/wording"
)

// FreeOptions configures Free.
type FreeOptions struct {
	// Ask is called if only a person can tell that the record may go. An error is a no.
	Ask func(Diagnosis) error
	// Waiting is called before we watch a record for a heartbeat.
	Waiting func(Diagnosis)
	// Interruptible is called once no question is left. Its context can end the waiting.
	Interruptible func() (context.Context, context.CancelFunc)
	// Events and Version are as in reaper.Options.
	Events  events.Sink
	Version string
	// Later are the sources of the next watch or sweep. If Events fails, the event waits for
	// them in the tombstone. If they would not find that, it goes to Fallback.
	Later    []reaper.Source
	Fallback events.Sink
}

// RefusedError says that a blocker keeps the record.
type RefusedError struct{ Diagnosis Diagnosis }

func (e RefusedError) Error() string { return wording.Refusal(e.Diagnosis) }

// Free removes the record with its companions, under its program's guard, and writes a
// lease-reclaimed event whose reason is leases.FreedByUser.
func (r *Record) Free(o FreeOptions) error {
	agreed, err := r.Diagnose()
	if err != nil {
		return err
	}
	if agreed.Next != lifecycle.Free {
		return RefusedError{agreed}
	}
	if agreed.Has(lifecycle.Unproven) {
		if err := o.Ask(agreed); err != nil {
			return err
		}
	}
	_, err = r.act(agreed, leases.FreedByUser, o)
	return err
}

// act takes a diagnosis's next step, which is Free or SetAside. After the latter it returns the new path.
func (r *Record) act(agreed Diagnosis, reason leases.Reason, o FreeOptions) (aside string, err error) {
	ctx, stop := o.Interruptible()
	defer stop()
	tombstone := store.Tombstone{Entry: agreed.Entry, Reason: reason}
	err = r.retry(ctx, agreed, o.Waiting, func(e store.Entry, waited time.Duration) (err error) {
		if agreed.Next == lifecycle.SetAside {
			aside, err = store.FolderOf(r.terms.Store).SetAside(e, waited)
		} else {
			tombstone, err = r.terms.Store.Capture(e, store.Attempt{Reason: reason, Waited: waited})
		}
		return err
	})
	if err != nil {
		return "", err
	}
	state.Notes(r.folder.Evidence()).Delete(agreed.Name)
	if aside != "" {
		return filepath.Join(r.terms.Dir, aside), r.announce(ctx, tombstone, agreed.Verdict(), o.Events, o.Version)
	}
	return "", r.finish(ctx, tombstone, agreed.Verdict(), o)
}

// retry diagnoses the record before each try, and waits for a busy guard as a sweep does.
func (r *Record) retry(ctx context.Context, agreed Diagnosis, waiting func(Diagnosis), try func(e store.Entry, waited time.Duration) error) error {
	var tries lifecycle.Backoff
	for began, said := time.Now(), false; ctx.Err() == nil; {
		r.folder.EndPass()
		if err := r.reread(); err != nil {
			return err
		}
		now, err := r.Diagnose()
		if err != nil {
			return err
		}
		switch lifecycle.Permit(agreed, now, time.Since(began)) {
		case lifecycle.Refuse:
			return RefusedError{now}
		case lifecycle.Outdated:
			return store.ErrChanged
		case lifecycle.NotYet:
			if !said && now.Has(lifecycle.JustTouched) {
				waiting(now)
				said = true
			}
			time.Sleep(pollInterval)
		case lifecycle.Proceed:
			waited := tries.Waited(time.Now())
			err := try(now.Entry, waited)
			busy := errors.Is(err, store.ErrBusy) && waited < lifecycle.Patience
			beingRead := errors.Is(err, store.ErrLocked) && waited < lifecycle.BusyRetry // as by a sidecar
			if !busy && !beingRead {
				return err
			}
			time.Sleep(tries.Next(time.Now(), lifecycle.BusyRetry))
		}
	}
	return ctx.Err()
}

// finish writes the event, and then deletes the tombstone.
func (r *Record) finish(ctx context.Context, t store.Tombstone, was leases.Verdict, o FreeOptions) error {
	unwritten := r.announce(ctx, t, was, o.Events, o.Version)
	if unwritten != nil {
		foundLater := r.leaveFor(o.Later)
		if foundLater || r.announce(ctx, t, was, o.Fallback, o.Version) != nil {
			return fmt.Errorf("it is freed, but its event cannot be written, and waits in the tombstone %s: %w", t.File(), unwritten)
		}
	}
	time.Sleep(r.terms.Linger)
	err := store.ErrUnfinished
	for errors.Is(err, store.ErrUnfinished) {
		err = r.terms.Store.Delete(&t)
	}
	switch {
	case errors.Is(err, store.ErrChanged):
		return errors.New("a program began to use it just as it was freed, so it has been put back")
	case err != nil:
		return fmt.Errorf("it is freed, but its tombstone %s stays: %w", t.File(), err)
	case unwritten != nil:
		return fmt.Errorf("it is freed, but its event could not go to the usual place: %w", unwritten)
	default:
		return nil
	}
}

// leaveFor remembers the record's project, and reports whether the sources will find its tombstone.
func (r *Record) leaveFor(sources []reaper.Source) bool {
	if project, ok := r.folder.Project(); ok {
		state.RememberProject(project)
	}
	locations, _ := locationsOf(r.name(), specsOf(sources))
	return slices.ContainsFunc(locations, func(l source.Location) bool { return l.Source.Recovers() })
}

// announce writes the event, and runs the sources' hooks.
func (r *Record) announce(ctx context.Context, t store.Tombstone, was leases.Verdict, sink events.Sink, version string) error {
	d := delivery.New(delivery.Options{Sink: sink, Here: r.site(), Version: version, GiveUp: true})
	d.Start()
	defer d.Close()
	n := delivery.Notice{Action: lifecycle.Action{Report: lifecycle.ReportReclaimed, Reason: t.Reason}, Entry: &t.Entry, Source: r.terms.Source, Hooks: r.terms.Hooks, Verdict: was}
	n.Path, n.Row = r.terms.Locate(t.Name)
	d.Post(n, nil)
	d.Flush(ctx)
	return cmp.Or(d.Status().Err, ctx.Err())
}
