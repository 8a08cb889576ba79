package worker

import (
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/delivery"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/task"
)

// pass counts down the records that a first or last look has found. Records that
// arrive meanwhile are left out, so a busy folder cannot keep it from ending.
type pass struct {
	listingDue bool   // its listing has yet to begin
	left       [3]int // by passState
	retries    int    // of listings, in a sweep
}

// maxPassRetries bounds how often a sweep lists a database again after a failed read.
const maxPassRetries = int(lifecycle.Patience / burstTime)

type passState uint8

const (
	notInPass passState = iota
	unjudged
	unsettled // it has its verdict, and a short wait
)

// beginPass lists the folder, and gives the records that we have this input.
func (w *Worker) beginPass(known lifecycle.InputKind) {
	w.pass.listingDue = true
	w.listAt(time.Unix(0, 0), known)
}

func (p *pass) add(r *record) { p.move(r, unjudged) }

func (p *pass) move(r *record, to passState) {
	p.left[r.pass]--
	p.left[to]++
	r.pass = to
}

// update follows a record's turn.
func (p *pass) update(r *record) {
	switch {
	case r.pass == notInPass:
	case r.State&(lifecycle.Captured|lifecycle.Deleting|lifecycle.Gone) != 0:
		p.move(r, notInPass)
	case r.queued != 0 || r.search != 0:
	case r.State == lifecycle.Dead && r.Awaited && r.Verdict.Reason == leases.ContainerEnded: // a program is about to start
	case r.Awaited:
		p.move(r, unsettled)
	default:
		p.move(r, notInPass)
	}
}

// Reached returns the stages that the worker has reached.
func (w *Worker) Reached() (stages task.Stage) {
	p := &w.pass
	listed := !p.listingDue && (w.listing.next == nil || !w.listing.inPass)
	databaseBusy := p.listingDue && w.listing.retry.Waited(w.now) > 0
	if p.left[unjudged] == 0 && (listed || databaseBusy) {
		stages |= task.Judged
	}
	// A sweep also sees its events written and its tombstones deleted.
	cleared := len(w.tombstones)+len(w.actions)+len(w.notes) == 0 && !w.backlog.pending()
	if listed && p.left[unjudged]+p.left[unsettled] == 0 && (!w.shared.Once || cleared && len(w.queue) == 0 && w.listing.next == nil) {
		stages |= task.Settled
	}
	if w.halted && cleared {
		stages |= task.Finished
	}
	return stages
}

// backlog tracks the events that wait on disk for room in the outbox.
type backlog struct {
	onDisk     bool      // there are tombstones that we do not have in memory
	records    []*record // whose state has yet to be reported
	waiting    bool      // for room
	sinkFailed bool      // a sweep has given up writing
}

func (b *backlog) add(w *Worker, r *record) {
	if r.State&lifecycle.Named == 0 {
		b.onDisk = true
	} else if !r.deferred {
		r.deferred, b.records = true, append(b.records, r)
	}
	if !b.waiting {
		b.waiting = true
		w.shared.Outbox.OnRoom(w.hasRoom)
	}
}

func (b *backlog) resume(w *Worker) {
	for _, r := range b.records {
		r.deferred = false
		w.enqueue(r, lifecycle.Recheck)
		if w.shared.Once && r.State != lifecycle.Gone {
			w.pass.add(r)
		}
	}
	b.records, b.waiting = nil, false
}

func (b *backlog) pending() bool { return (b.onDisk || b.waiting) && !b.sinkFailed }

func (b *backlog) full(w *Worker) bool { return b.waiting || len(w.tombstones) >= delivery.QueueSize }

func (b *backlog) wantsListing(w *Worker) bool {
	return b.pending() && !b.waiting && !w.halted && len(w.tombstones) <= delivery.QueueSize/2
}
