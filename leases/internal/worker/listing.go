package worker

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// This file finds the folder's records: by listing it, and by polling where no
// event will come.

// listSlice is how many names one step takes from a listing.
const listSlice = 256

type listing struct {
	// The listing that is under way, if next is not nil.
	next   func() (store.Listed, error, bool)
	stop   func()
	known  lifecycle.InputKind // what it gives the records that we have, or 0
	inPass bool
	count  uint32 // how many were begun
	done   bool   // one has ended

	// The next listing, and the one after a database's sync.
	due, again time.Time
	dueKnown   lifecycle.InputKind

	retry           lifecycle.Backoff
	failing         bool
	failureReported bool

	cancelWatch func() // nil while the folder is not watched
	polled      bool   // its watch is not enough
	unwatched   int    // directory records whose watch is not enough
	pollAt      time.Time
}

// listAt schedules a listing, unless one is due sooner.
func (w *Worker) listAt(at time.Time, known lifecycle.InputKind) {
	l := &w.listing
	l.dueKnown = max(l.dueKnown, known)
	if l.due.IsZero() || at.Before(l.due) {
		l.due = at
	}
}

func (w *Worker) listingDue() bool {
	l := &w.listing
	if !l.again.IsZero() && !l.again.After(w.now) {
		l.again = time.Time{}
		w.listAt(w.now, lifecycle.Changed)
	}
	return !l.due.IsZero() && !l.due.After(w.now) || w.backlog.wantsListing(w)
}

// open reports whether the folder is open. If it has gone, so have its records.
func (w *Worker) open() bool {
	var err error
	for _, f := range w.retired { // for want of descriptors, one may have been closed on its tombstones
		if len(w.tombstones) > 0 {
			err = cmp.Or(err, f.Open())
		}
	}
	if err == nil {
		err = w.folder.Open()
	}
	if err != nil {
		w.listing.unwatch()
		w.listingFailed(err)
	}
	return err == nil
}

func (w *Worker) beginListing() {
	l := &w.listing
	l.known, l.inPass, w.pass.listingDue = l.dueKnown, w.pass.listingDue, false
	l.due, l.dueKnown, w.backlog.onDisk = time.Time{}, 0, false
	if !w.open() {
		w.dropRecords()
		return
	}
	if l.cancelWatch == nil && !w.shared.Once { // first, so that nothing falls between the two
		var complete bool
		l.cancelWatch, complete = w.folder.Watch(w.folderChanged)
		l.polled = !complete
		w.schedulePoll()
	}
	l.count++
	l.next, l.stop = iter.Pull2(w.folder.List())
}

func (w *Worker) listSome() {
	l := &w.listing
	fromPoll := l.polled && !l.inPass && l.known == lifecycle.Changed
	for range listSlice {
		found, err, more := l.next()
		switch {
		case !more:
			w.endListing()
			return
		case err != nil:
			l.cancel()
			w.listingFailed(err)
			return
		case found.Tombstone:
			w.listTombstone(found.Name)
		default:
			isNew := w.records[found.Name] == nil
			r := w.named(found.Name)
			r.listed = l.count
			if isNew {
				r.arrived = l.done
				w.enqueueListed(r, lifecycle.Changed)
			} else if l.known != 0 && (!fromPoll || !r.postponeRead()) {
				r.arrived = l.done
				w.enqueueListed(r, l.known)
			}
		}
	}
}

func (w *Worker) enqueueListed(r *record, input lifecycle.InputKind) {
	w.enqueue(r, input)
	if w.listing.inPass {
		w.pass.add(r)
	}
}

func (w *Worker) listTombstone(file string) {
	switch {
	case w.tombstones[file] != nil || w.abandoned[file]:
	case w.backlog.full(w):
		w.backlog.onDisk = true
	default:
		r := &record{Record: lifecycle.NewTombstone(), file: file}
		put(&w.tombstones, file, r)
		w.enqueueListed(r, lifecycle.Changed)
	}
}

func (w *Worker) endListing() {
	l := &w.listing
	l.cancel()
	if l.failing {
		l.failing, l.failureReported = false, false
	}
	l.done, l.retry = true, lifecycle.Backoff{}
	var missing []string
	for name, r := range w.records {
		if r.listed != l.count {
			missing = append(missing, name)
		}
	}
	slices.Sort(missing)
	for _, name := range missing {
		w.enqueue(w.records[name], lifecycle.Changed)
	}
}

func (l *listing) cancel() {
	if l.next != nil {
		l.stop()
		l.next, l.stop = nil, nil
	}
}

func (l *listing) unwatch() {
	if l.cancelWatch != nil {
		l.cancelWatch()
		l.cancelWatch = nil
	}
}

// firstFailure reports whether a failure of the whole folder is still news.
func (l *listing) firstFailure() bool {
	first := !l.failureReported
	l.failureReported = true
	return first
}

// retryListing follows a read that failed for the whole database.
func (w *Worker) retryListing() {
	p := &w.pass
	if w.listing.failing || w.halted || p.listingDue || p.retries == maxPassRetries {
		return
	}
	if w.shared.Once {
		p.listingDue, p.retries = true, p.retries+1
	}
	w.listAt(w.now.Add(burstTime), lifecycle.Changed)
}

// listingFailed retries a temporary error, and reports any other once.
func (w *Worker) listingFailed(err error) {
	l := &w.listing
	waited, limit := l.retry.Waited(w.now), w.shared.PollInterval
	_, inDatabase := errors.AsType[store.WholeError](err)
	switch {
	case w.halted:
		return
	case errors.Is(err, store.ErrBusy) && waited < lifecycle.Patience:
		w.pass.listingDue = w.pass.listingDue || l.inPass
		w.listAt(w.now.Add(l.retry.Next(w.now, lifecycle.BusyRetry)), max(l.known, lifecycle.Changed))
		return
	case errors.Is(err, fs.ErrNotExist): // discovery will halt us, unless it comes back
	case inDatabase && !w.shared.Once && waited < lifecycle.SettleTime: // a new one may not have its tables yet
		limit = lifecycle.BusyRetry
	default:
		l.failing = true
		if l.firstFailure() {
			path, source := w.folder.Describe()
			w.shared.Outbox.FolderFailed(path, source, err)
		}
	}
	if !w.shared.Once {
		w.listAt(w.now.Add(l.retry.Next(w.now, limit)), lifecycle.Changed)
	}
}

// namesUnchanged spares a safety pass its listing. A polled folder's changes are for poll to take.
func (w *Worker) namesUnchanged() bool {
	return !w.listing.polled && w.folder.Open() == nil && w.folder.Poll() == store.KnownRecords
}

// schedulePoll halves the interval, so that a change is seen within it.
func (w *Worker) schedulePoll() {
	if l := &w.listing; l.pollAt.IsZero() && (l.polled || l.unwatched > 0) {
		l.pollAt = w.now.Add(w.shared.PollInterval / 2)
	}
}

func (w *Worker) pollDue() bool { return !w.listing.pollAt.IsZero() && !w.listing.pollAt.After(w.now) }

func (w *Worker) poll() {
	w.listing.pollAt = time.Time{}
	if !w.open() { // the listing that follows starts the polls again
		return
	}
	w.schedulePoll()
	change := store.KnownRecords
	if w.listing.polled {
		change = w.folder.Poll()
	}
	switch change {
	case store.Everything:
		w.listAt(w.now, lifecycle.Changed)
	case store.KnownRecords:
		for _, r := range inOrder(w.records) {
			if (w.listing.polled || r.inside != nil && !r.inside.complete) && !r.postponeRead() {
				w.nameChanged(r.Name)
			}
		}
	default:
	}
}

// postponeRead reports whether a poll has to leave the record alone for now. A read
// starts its search afresh, so polls that came faster than searches would let none count.
func (r *record) postponeRead() bool {
	r.readDue = r.search != 0 && r.State == lifecycle.Judging
	return r.readDue
}

func (w *Worker) dropRecords() {
	for _, r := range inOrder(w.records) {
		w.drop(r)
	}
}

// inOrder sorts records by their keys, so that a simulation repeats.
func inOrder(table map[string]*record) []*record {
	records := make([]*record, 0, len(table))
	for _, key := range slices.Sorted(maps.Keys(table)) {
		records = append(records, table[key])
	}
	return records
}

// replaceFolder keeps the records, with their pins and what has been said of them.
// Each is read again before it can act on the old sources' terms.
func (w *Worker) replaceFolder(f Folder) {
	w.listing.cancel()
	w.listing.unwatch()
	w.retired, w.folder = append(w.retired, w.folder), f
	if end := w.endUse; end != nil { // the new sources may be for other projects
		w.endUse = f.Use()
		end()
	}
	var rereads []job
	for _, r := range inOrder(w.records) {
		r.terms = nil
		rereads = append(rereads, job{record: r, input: lifecycle.Recheck})
	}
	w.urgent = append(rereads, w.urgent...)
}

func (w *Worker) halt() {
	l := &w.listing
	w.halted = true
	l.cancel()
	l.unwatch()
	l.due, l.again, l.pollAt = time.Time{}, time.Time{}, time.Time{}
	w.pass.listingDue, w.backlog = false, backlog{}
	w.dropRecords()
	for _, r := range inOrder(w.tombstones) {
		if r.State == lifecycle.Recovering || r.State == lifecycle.Deleting && !r.Due.IsZero() && !r.Awaited {
			w.drop(r) // it stays on disk for the next run
		}
	}
}
