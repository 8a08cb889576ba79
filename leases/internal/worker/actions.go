package worker

import (
	"errors"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/delivery"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// act runs one action of the current record, and feeds its result back.
func (w *Worker) act(a lifecycle.Action) {
	switch r := w.current; a.Kind {
	case lifecycle.Read:
		w.read(r)
	case lifecycle.Gather:
		w.gather(r)
	case lifecycle.Search:
		w.searches.add(r)
	case lifecycle.Pin:
		w.feed(r, w.pin(r))
	case lifecycle.Unpin:
		w.pin(r)
	case lifecycle.Check:
		w.feed(r, lifecycle.ResultOf(r.terms.Store.Check(r.Entry), lifecycle.Unused))
	case lifecycle.Capture:
		w.capture(r, a)
	case lifecycle.Recover:
		w.recover(r)
	case lifecycle.Delete:
		w.deletes = append(w.deletes, r)
	case lifecycle.Note:
		w.queueNote(r, a.Owners)
	case lifecycle.Report:
		w.report(r, a)
	}
}

func (w *Worker) read(r *record) {
	r.search = 0 // only a search that begins after this read can count
	e, terms, err := w.folder.Read(r.Name)
	// A directory is read again once its watch has begun, or an edit between the two
	// would be missed. Each read renews the watch: the name may be a new directory's.
	editable := errors.Is(err, store.ErrSkipped) || err == nil && e.Format.Record != "" && (e.Problem != "" || !e.Format.Atomic)
	w.watchInside(r, editable)
	if editable && !w.shared.Once {
		e, terms, err = w.folder.Read(r.Name)
	}
	switch {
	case err == nil:
		if r.site == nil || e.Problem == "" && e.Owner != r.Owner {
			r.site, r.exit, r.account = w.folder.Site(r.arrived || w.witnessed(r, e.Written)), nil, nil
		}
		r.terms = terms
		if e.Project != "" { // a half-written record keeps its project
			w.useProject(r, e.Project)
		}
		w.feed(r, lifecycle.Input{Kind: lifecycle.Content, Entry: &e, Witnessed: w.witnessed(r, e.Written)})
	case errors.Is(err, store.ErrSkipped):
		w.feed(r, lifecycle.Input{Kind: lifecycle.Skipped})
	case errors.Is(err, store.ErrAbsent):
		w.feed(r, lifecycle.Input{Kind: lifecycle.Absent})
	default: // the whole database's, which a listing waits out or reports
		w.retryListing()
		if r.terms == nil || r.Format == nil {
			w.drop(r)
		} else {
			w.feed(r, lifecycle.Input{Kind: lifecycle.Content, Entry: new(r.Entry)})
		}
	}
}

// witnessed reports whether a record was written while we watched.
func (w *Worker) witnessed(r *record, written time.Time) bool {
	switch {
	case w.shared.Once:
		return false
	case r.arrived: // so does an old record that is found again, as after a failed read
		return written.IsZero() || w.shared.Began.Sub(written) <= leases.Grain
	default: // in a folder that is new itself, only its time can tell, and one in the future tells nothing
		return written.After(w.shared.Began) && written.Sub(w.now) < time.Second
	}
}

func (w *Worker) capture(r *record, a lifecycle.Action) {
	t, err := r.terms.Store.Capture(r.Entry, store.Attempt{Reason: a.Reason, Waited: a.Waited, LastExit: a.LastExit})
	if err == nil {
		w.listing.failureReported, w.lastCapture = false, w.now
	}
	w.finishCapture(r, t, err)
}

func (w *Worker) recover(r *record) {
	t, terms, err := w.folder.Recover(r.file)
	if terms != nil && r.State == lifecycle.Recovering {
		r.terms = terms
	}
	// A writer has changed it and died, and the store has made that a new tombstone.
	if err == nil && r.State != lifecycle.Recovering && t.Sum != r.tombstone.Sum {
		w.listTombstone(t.File())
		err = store.ErrAbsent
	}
	w.finishCapture(r, t, err)
}

func (w *Worker) finishCapture(r *record, t store.Tombstone, err error) {
	in := lifecycle.ResultOf(err, lifecycle.Removed)
	if r.State == lifecycle.Recovering || r.State == lifecycle.Removing && in.Kind&(lifecycle.Removed|lifecycle.Displaced) != 0 {
		r.tombstone = &t
	}
	swapped := t.Sum != r.Sum || in.Kind == lifecycle.Displaced
	putBack := r.State != lifecycle.Removing && in.Kind == lifecycle.Replaced
	wasNamed := r.State == lifecycle.Removing
	if in.Kind == lifecycle.Busy {
		_, whole := errors.AsType[store.WholeError](err)
		in.OtherRowRemoved = whole && w.now.Sub(w.lastCapture) < lifecycle.Patience
		w.result = new(in)
		return
	}
	w.feed(r, in)
	// The name may now be another record's, whose notice this one has used up.
	if putBack || wasNamed && r.tombstone != nil && (swapped || r.queued != 0) {
		r.exit = nil
		w.nameChanged(t.Name)
	}
}

// deleteNext does one slice of the oldest deletion. A large one then goes to the back.
func (w *Worker) deleteNext() {
	r := pop(&w.deletes)
	if r.State != lifecycle.Deleting {
		return
	}
	if !w.open() {
		w.drop(r)
		return
	}
	if err := r.terms.Store.Delete(r.tombstone); errors.Is(err, store.ErrUnfinished) {
		w.deletes = append(w.deletes, r)
	} else {
		w.current = r
		w.feed(r, lifecycle.ResultOf(err, lifecycle.Absent))
	}
}

func (w *Worker) report(r *record, a lifecycle.Action) {
	// One event is enough for a failure that every row of a database meets.
	if _, whole := errors.AsType[store.WholeError](a.Err); whole && !w.listing.firstFailure() {
		return
	}
	n := delivery.Notice{Action: a, Entry: &r.Entry, Source: r.terms.Source, Facts: w.facts, Refusal: r.terms.Refusal, Exit: r.exit, Hooks: r.terms.Hooks}
	if r.account != nil {
		n.Account = *r.account
	}
	var done func(written bool)
	if t := r.tombstone; t != nil {
		n.Entry, n.Tombstone = &t.Entry, true
		if a.Report != lifecycle.ReportFailure {
			n.Reason, done = t.Reason, func(written bool) { w.written(r, written) }
		}
	}
	n.Path, n.Row = r.terms.Locate(n.Entry.Name)
	if !w.shared.Outbox.Post(n, done) && (!n.Tombstone || done != nil) {
		w.backlog.add(w, r)
		w.feed(r, lifecycle.Input{Kind: lifecycle.NoRoom})
	}
	w.facts = nil
}
