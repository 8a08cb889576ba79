package worker

import (
	"sync/atomic"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/watcher/process"
)

// record is a lifecycle.Record, and what it takes to run its actions.
type record struct {
	lifecycle.Record
	terms *source.Terms // nil until it is read
	site  *leases.Site
	pins  []process.Identity
	exit  *process.Exit // the last that we heard of
	// account is what the processes that were pinned for it have in common, or nil.
	account *process.Account

	tombstone *store.Tombstone // once it is captured or recovered
	file      string           // its key among the tombstones
	inside    *insideWatch
	project   *usedProject // or nil
	claim     *claim       // or nil

	timer    int32               // its index among the timers, plus 1
	queued   lifecycle.InputKind // the reads that wait in the queue
	search   uint32              // the search that it waits for, or 0
	listed   uint32              // the last listing that had it
	pass     passState
	deferred bool // it is in the backlog
	readDue  bool // a poll has left it alone until its search ends
	noted    bool // it may have a note
	freed    bool // it has lost its name
	dropped  bool // we have forgotten it, though it may still be there
	arrived  bool // it was written after the folder's first listing
}

// reads are the inputs that have a record read again.
const reads = lifecycle.Changed | lifecycle.Recheck

// obstacles are the results after which a sweep leaves a tombstone for the next run.
const obstacles = lifecycle.InUse | lifecycle.Busy | lifecycle.Displaced | lifecycle.Failed

// enqueue has a record get an input in its turn. Like reads count once.
func (w *Worker) enqueue(r *record, input lifecycle.InputKind) {
	if r.queued&input == 0 {
		r.queued |= input & reads
		w.queue = append(w.queue, job{record: r, input: input})
		w.shared.Queued.Add(1)
	}
}

// named returns the record of a name, which it adds to the table if need be.
func (w *Worker) named(name string) *record {
	r := w.records[name]
	if r == nil {
		r = &record{Record: lifecycle.NewRecord(name), listed: w.listing.count}
		put(&w.records, name, r)
	}
	return r
}

// begin gives a record its turn, which lasts until it has no action left.
func (w *Worker) begin(j job) {
	r := j.record
	if r == nil {
		w.releaseExit(j.exit)
		return
	}
	w.current, r.queued = r, r.queued&^j.input
	w.updateUse()
	if j.input == lifecycle.Evidence {
		defer w.searches.used(r)
		if r.readDue {
			r.readDue = false
			w.nameChanged(r.Name)
		}
	}
	switch {
	case r.State == lifecycle.Gone:
	case !w.open():
		w.drop(r)
	case j.input == lifecycle.Evidence:
		w.completeEvidence(r)
	case j.input == lifecycle.Exited:
		if w.takeExit(r, j.exit) {
			w.feed(r, lifecycle.Input{Kind: j.input, Exit: j.exit})
		}
	default:
		w.feed(r, lifecycle.Input{Kind: j.input})
	}
}

// feed takes one step of a record's life, and keeps the tables in line with it.
func (w *Worker) feed(r *record, in lifecycle.Input) {
	policy := lifecycle.Policy{PollInterval: w.shared.PollInterval}
	if r.terms != nil {
		policy = r.terms.Policy
	}
	policy.Once = w.shared.Once || w.halted // what it cannot finish stays for the next run
	counted, wasNamed, awaited := w.counter(r), r.State&lifecycle.Named != 0, r.Awaited
	var actions []lifecycle.Action
	r.Record, actions = lifecycle.Step(r.Record, in, policy, w.now)
	if w.shared.Trace != nil {
		w.shared.Trace(in.Kind, &r.Record)
	}
	if len(w.actions) == 0 {
		w.actions = actions
	} else {
		w.actions = append(actions, w.actions...)
	}
	w.timers.update(r, awaited)
	w.updateClaim(r)
	if counter := w.counter(r); counter != counted {
		add(counted, -1)
		add(counter, 1)
	}
	if wasNamed && r.State&lifecycle.Named == 0 {
		delete(w.records, r.Name)
		w.useProject(r, "")
		w.watchInside(r, false)
		if !r.dropped {
			w.nameFreed(r)
		}
	}
	if w.shared.Once && r.State == lifecycle.Gone && r.tombstone != nil && in.Kind&obstacles != 0 {
		put(&w.abandoned, r.tombstone.File(), true)
	}
	w.fileTombstone(r)
}

func (w *Worker) counter(r *record) *atomic.Int64 {
	if r.State&lifecycle.Named == 0 {
		return nil
	}
	switch r.Verdict.State {
	case leases.Alive:
		return &w.shared.Alive
	case leases.Dead:
		return &w.shared.Dead
	case leases.Unknown:
		return &w.shared.Unknown
	}
	return nil
}

func add(counter *atomic.Int64, n int64) {
	if counter != nil {
		counter.Add(n)
	}
}

// fileTombstone keeps a record under the name that its tombstone has now.
func (w *Worker) fileTombstone(r *record) {
	file := r.file
	switch {
	case r.State == lifecycle.Gone:
		file = ""
	case r.tombstone != nil && r.State&(lifecycle.Captured|lifecycle.Recovering) != 0:
		file = r.tombstone.File()
	}
	if file == r.file {
		return
	}
	if w.tombstones[r.file] == r {
		delete(w.tombstones, r.file)
	}
	r.file = file
	if file != "" {
		if older := w.tombstones[file]; older != nil { // it was put back, and is captured again
			w.drop(older)
		}
		put(&w.tombstones, file, r)
	}
}

// drop forgets a record at once, whatever it was about to do.
func (w *Worker) drop(r *record) {
	r.dropped, w.dropped = true, w.dropped || r.State&lifecycle.Named != 0
	current := w.actions
	w.actions = nil
	w.feed(r, lifecycle.Input{Kind: lifecycle.Absent})
	w.actions = current
	w.pin(r)
	w.pass.update(r)
}

// endTurn runs after a record's last action.
func (w *Worker) endTurn(r *record) {
	w.current = nil
	w.statusWanted = w.statusWanted || r.exit != nil && r.State&lifecycle.Named != 0
	w.pass.update(r)
}

// usedProject is the working folder that a record names.
type usedProject struct {
	path string
	done func()
}

// useProject keeps a record's project served. path is "" once the record has gone.
func (w *Worker) useProject(r *record, path string) {
	old := r.project
	if old != nil && old.path == path {
		return
	}
	r.project = nil
	if path != "" {
		r.project = &usedProject{path, w.shared.UseProject(path)}
	}
	if old != nil {
		old.done()
	}
}

// insideWatch is a watch on a directory whose record may yet be written or edited.
type insideWatch struct {
	cancel   func()
	complete bool
}

func (w *Worker) watchInside(r *record, wanted bool) {
	if old := r.inside; old != nil {
		defer old.cancel() // after the new watch has begun
		r.inside = nil
		if !old.complete {
			w.listing.unwatched--
		}
	}
	if !wanted || w.shared.Once {
		return
	}
	name := r.Name
	r.inside = &insideWatch{}
	r.inside.cancel, r.inside.complete = w.folder.WatchInside(name, func() { w.changed(name, true) })
	if !r.inside.complete {
		w.listing.unwatched++
		w.schedulePoll()
	}
}
