package reaper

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
	"github.com/leasereap/leasereap/leases/internal/backoff"
	"github.com/leasereap/leasereap/leases/internal/delivery"
	"github.com/leasereap/leasereap/leases/internal/evidence"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/notes"
	"github.com/leasereap/leasereap/leases/internal/projects"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/internal/wording"
)

// Removal is one version of a record, which a person may decide to remove although it
// is unknown, or its source only reports.
type Removal struct {
	Report
	// Never, if not empty, is why it is not removed whatever its verdict, and InUse why
	// it is not removed now. Each completes "it stays, as ...".
	Never, InUse string
	// NeedsCheck is set for a lock of git's. Only a look at the git processes can show it
	// unused, so Do refuses it without a RemovalOptions.Check.
	NeedsCheck bool

	path    string
	sources []Source
	sum     store.Sum
}

// RemovalOptions configures Removal.Do. Events is required.
type RemovalOptions struct {
	// Events and Version are as in Options.
	Events  events.Sink
	Version string
	// Later are the sources of the next watch or sweep. If Events fails, the event waits for
	// them in the tombstone. If they would not find that, it goes to Fallback, if not nil.
	Later    []Source
	Fallback events.Sink
	// Check, if not nil, is called before each try. An error ends the removal.
	Check func() error
}

// PlanRemoval finds a record as InspectPath does, and changes nothing.
func PlanRemoval(path string, sources []Source) (Removal, error) {
	r, err := find(path, sources)
	if err != nil {
		return Removal{}, err
	}
	defer r.folder.Close()
	return r.plan(path, sources), nil
}

func (r foundRecord) plan(path string, sources []Source) Removal {
	report := r.report(evidence.ScanContainers)
	return Removal{report, r.never(report.Verdict), lifecycle.InUseFor(r.Entry, report.Facts, report.Verdict), r.terms.Refusal != "", path, sources, r.Sum}
}

func (r foundRecord) never(v leases.Verdict) (why string) {
	switch folder, isFolder := r.terms.Store.(*store.Folder); {
	case r.terms.Refusal != "" && (!isFolder || !store.AllowsByHand(filepath.Join(folder.Path, r.Name)) || r.Format.Record != ""):
		why = r.terms.Refusal
	case r.Format.Action == "never":
		why = "records of " + r.Format.Name + " are never removed"
	case r.Keep && v.Reason != leases.PIDReused:
		why = "its program needs this record"
	case r.ReadError:
		return "it cannot be read, and so may name a running process"
	case isFolder:
		why = folder.Obstacle(r.Entry)
	}
	if why == "" {
		return ""
	}
	return wording.WithAdvice(why, r.Entry)
}

// Do removes the record with its companions, under its program's guard, and writes a
// lease-reclaimed event whose reason is leases.FreedByUser. It fails if the record has
// changed since PlanRemoval, or if Never or InUse is not empty now.
func (rm Removal) Do(ctx context.Context, o RemovalOptions) error {
	if o.Events == nil {
		return errors.New("reaper: RemovalOptions.Events is nil")
	}
	r, err := find(rm.path, rm.sources)
	if err != nil {
		return err
	}
	defer r.folder.Close()
	tombstone, err := rm.capture(ctx, r, o.Check)
	if err != nil {
		return err
	}
	notes.Folder(r.folder.Evidence()).Delete(r.Name)
	unwritten := rm.announce(ctx, r, tombstone, o.Events, o.Version)
	if unwritten != nil && (rm.leaveFor(o.Later, r) || o.Fallback == nil || rm.announce(ctx, r, tombstone, o.Fallback, o.Version) != nil) {
		return fmt.Errorf("it is freed, but its event cannot be written, and waits in the tombstone %s: %w", tombstone.File(), unwritten)
	}
	time.Sleep(r.terms.Linger)
	for err = store.ErrUnfinished; errors.Is(err, store.ErrUnfinished); {
		err = r.terms.Store.Delete(&tombstone)
	}
	switch {
	case errors.Is(err, store.ErrChanged):
		return errors.New("a program began to use it just as it was freed, so it has been put back")
	case err != nil:
		return fmt.Errorf("it is freed, but its tombstone %s stays: %w", tombstone.File(), err)
	case unwritten != nil:
		return fmt.Errorf("it is freed, but its event could not go to the usual place: %w", unwritten)
	default:
		return nil
	}
}

// leaveFor remembers the record's project, and reports whether the sources will find its tombstone.
func (rm Removal) leaveFor(sources []Source, r foundRecord) bool {
	if project, ok := r.folder.Project(); ok && servesProjects(sources) {
		projects.Remember(project)
	}
	path, _ := filepath.Abs(rm.path)
	candidates, _ := place(sources, func(s Source) bool { return s.mayHave(path) })
	return slices.ContainsFunc(candidates, func(s *source.Source) bool { return s.Recovers() && len(s.Root().LocationsOf(path)) > 0 })
}

// capture waits for a busy guard as a sweep does, and judges the record before each try.
func (rm Removal) capture(ctx context.Context, r foundRecord, check func() error) (store.Tombstone, error) {
	for retry := (backoff.Backoff{}); ctx.Err() == nil; time.Sleep(retry.Next(time.Now(), lifecycle.BusyRetry)) {
		now := r.plan(rm.path, rm.sources)
		if why := cmp.Or(now.Never, now.InUse); why != "" {
			return store.Tombstone{}, errors.New(why)
		}
		if now.sum != rm.sum || now.Verdict.State != rm.Verdict.State && now.Verdict.State != leases.Dead {
			return store.Tombstone{}, store.ErrChanged
		}
		if check != nil {
			if err := check(); err != nil {
				return store.Tombstone{}, err
			}
		} else if now.NeedsCheck {
			return store.Tombstone{}, errors.New(r.terms.Refusal)
		}
		waited := retry.Waited(time.Now())
		if now.Verdict.Reason == leases.ContainerEnded && waited < lifecycle.EndTime {
			continue
		}
		tombstone, err := r.terms.Store.Capture(r.Entry, store.Attempt{Reason: leases.FreedByUser, Waited: waited})
		busy := errors.Is(err, store.ErrBusy) && waited < lifecycle.Patience
		beingRead := errors.Is(err, store.ErrLocked) && waited < lifecycle.BusyRetry // as by a sidecar
		if !busy && !beingRead {
			return tombstone, err
		}
	}
	return store.Tombstone{}, ctx.Err()
}

// announce writes the event, and runs the sources' hooks.
func (rm Removal) announce(ctx context.Context, r foundRecord, t store.Tombstone, sink events.Sink, version string) error {
	d := delivery.New(delivery.Options{Sink: sink, Here: r.site(), Version: version, GiveUp: true})
	d.Start()
	defer d.Close()
	n := delivery.Notice{Action: lifecycle.Action{Report: lifecycle.ReportReclaimed, Reason: t.Reason}, Entry: &t.Entry, Source: r.terms.Source, Hooks: r.terms.Hooks, Verdict: rm.Verdict}
	n.Path, n.Row = r.terms.Locate(t.Name)
	d.Post(n, nil)
	d.Flush(ctx)
	return cmp.Or(d.Status().Err, ctx.Err())
}
