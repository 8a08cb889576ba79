package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/delivery"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/internal/task"
	"github.com/leasereap/leasereap/leases/internal/worker"
	"github.com/leasereap/leasereap/watcher/process"
)

// invariant says what went wrong. A history shrinks only to one with the same.
type invariant string

const (
	liveRecordRemoved  invariant = "a live owner's record was removed"
	policyIgnored      invariant = "a removal went against the policy"
	eventMissing       invariant = "an event is missing"
	eventRepeated      invariant = "an event was repeated"
	eventUnfounded     invariant = "an event tells of a removal that did not happen"
	predictionWrong    invariant = "a new watcher did not do what was predicted"
	deadRecordStays    invariant = "a dead record stays"
	recordOutOfDate    invariant = "the worker's record is not the file"
	tombstoneStays     invariant = "a tombstone stays"
	pinStays           invariant = "a pin stays"
	timerStays         invariant = "a timer stays"
	watchStays         invariant = "a watch stays"
	useWrong           invariant = "a folder counts as in use, or as idle, when it is not"
	folderStaysOpen    invariant = "a folder stays open"
	closedFolderUsed   invariant = "a closed folder was used"
	noteLacksOwner     invariant = "a note leaves out a live owner"
	noteInDryRun       invariant = "a dry run wrote a note"
	noteMissing        invariant = "a live record has no note"
	noteStays          invariant = "the note of a removed record stays"
	claimWrong         invariant = "a record's claim is missing, or has outlasted its owner"
	presenceDropped    invariant = "a note says that our namespace has ended"
	countersWrong      invariant = "the counters are wrong"
	neverRests         invariant = "it never rests"
	passNeverEnds      invariant = "a first pass or a stop never ends"
	sweepNeverEnds     invariant = "a sweep never ends"
	consentRemovedLive invariant = "free removed a record that a visible process owns"
	adviceKillsLive    invariant = "the advice kills a live owner, or a process that works for one"
	adviceRefused      invariant = "the advised command refuses"
	userStaysBlocked   invariant = "following the advice does not unblock the user"
	panicked           invariant = "it panicked"
)

type violation struct {
	invariant invariant
	detail    string
}

func (v violation) Error() string { return string(v.invariant) + ": " + v.detail }

// observations are what one worker has been seen to know and to say.
type observations struct {
	seen      [len(recordNames)]seenRecord
	lastEvent [len(recordNames)]seenEvent
	named     [len(recordNames)]*lifecycle.Record // tells the record of a name from its tombstones
	announced []announcement
}

// announcement is a reclaim whose event has been posted.
type announcement struct {
	tombstone *tombstone
	id        store.Sum
}

// seenRecord is zero while the worker has no record of the name.
type seenRecord struct {
	lifecycle.State
	verdict      leases.Verdict
	sum          store.Sum
	watched      []*proc   // owners that it has had pinned
	confirmed    store.Sum // the version whose owner it has confirmed
	hiddenPinned bool
	captured     time.Time
	knowledge
}

type seenEvent struct {
	kind   lifecycle.ReportKind
	reason leases.Reason
	sum    store.Sum
	owner  leases.Owner
}

// observe follows each step of a record.
func (s *server) observe(r *lifecycle.Record) {
	if r.Name == "" { // a tombstone that a listing found
		return
	}
	seen, file := &s.seen[slot(r.Name)], s.folder().files[slot(r.Name)]
	if r.State&lifecycle.Named == 0 {
		if s.named[slot(r.Name)] == r {
			*seen, s.named[slot(r.Name)] = seenRecord{captured: s.world.now}, nil
			s.lastEvent[slot(r.Name)], s.notes.written[slot(r.Name)] = seenEvent{}, store.Sum{}
		}
		return
	}
	if (r.Problem == "" || r.Ownerless) && r.Sum != seen.sum {
		seen.watched = nil
	}
	s.named[slot(r.Name)] = r
	diedUnreported := r.Verdict.State == leases.Dead && s.lastEvent[slot(r.Name)].kind == lifecycle.ReportUnknown // for want of room
	if r.Verdict.State == leases.Alive || diedUnreported || r.Sum != seen.sum {                                   // a change of state that has no event
		s.lastEvent[slot(r.Name)].sum = store.Sum{}
	}
	if r.Sum != seen.sum {
		seen.ours, seen.hiddenPinned, s.notes.written[slot(r.Name)] = store.Sum{}, false, store.Sum{}
	}
	seen.State, seen.verdict, seen.sum = r.State, r.Verdict, r.Sum
	seen.hiddenPinned = seen.hiddenPinned || slices.ContainsFunc(r.History.Pinned, func(id process.Identity) bool { return id.Start == 0 })
	if r.State == lifecycle.Ignored {
		seen.confirmed, seen.knowledge = store.Sum{}, knowledge{}
	}
	if r.State == lifecycle.Watching && file != nil && file.sum == r.Sum {
		if r.Verdict.Reason == leases.Confirmed {
			seen.confirmed = r.Sum
		}
		seen.watched = nil
		for _, p := range file.owners {
			if slices.Contains(r.History.Pinned, p.identity()) {
				seen.watched = append(seen.watched, p)
			}
		}
	}
}

// checkRemoval is the first invariant. An expiry is the operator's choice, and need
// only spare an owner that the sidecar can know of.
func (f *fakeFolder) checkRemoval(file *file, name string, reason leases.Reason) {
	w, path, age := f.world, f.folder().path(name), f.world.now.Sub(file.Written)
	for _, p := range file.owners {
		known := names(file.version, p) || slices.Contains(f.seen[slot(name)].watched, p)
		if p.alive() && (reason != leases.Expired && !w.isUndetectable(file.version) || known && p.visiblyAlive()) {
			w.violated(liveRecordRemoved, path, p.name, string(reason))
		}
	}
	switch policy := f.terms.Policy; {
	case policy.Keep.Stays():
		w.violated(policyIgnored, path, "it only reports")
	case f != f.inUse:
		w.violated(policyIgnored, path, "it has been replaced")
	case reason == leases.Expired && (policy.ExpireAfter == 0 || age < policy.ExpireAfter):
		w.violated(policyIgnored, path, "it has not expired")
	case reason != leases.Expired && age < policy.Grace:
		w.violated(policyIgnored, path, "its grace is not over")
	}
}

// checkDeletion and checkEvent are the second invariant.
func (f *fakeFolder) checkDeletion(t *tombstone) {
	switch w := f.world; {
	case !t.eventWritten:
		w.violated(eventMissing, f.folder().path(t.Name), "its tombstone is deleted")
	case w.now.Sub(t.captured) < f.terms.Linger:
		w.violated(policyIgnored, f.folder().path(t.Name), "a program can still reach its tombstone")
	}
}

// checkEvent returns the tombstone that a reclaim's event is for.
func (s *server) checkEvent(n delivery.Notice) *tombstone {
	w, f := s.world, s.folder()
	if n.Report == lifecycle.ReportReclaimed || n.Report == lifecycle.ReportRecovered {
		t := f.tombstone(store.Tombstone{Entry: *n.Entry, Reason: n.Reason}.File())
		if t == nil {
			w.violated(eventUnfounded, f.path(n.Entry.Name))
		} else if slices.Contains(s.announced, announcement{t, t.Sum}) && !s.outbox.gaveUp {
			w.violated(eventRepeated, f.path(n.Entry.Name), "reclaimed")
		}
		s.announced = append(s.announced, announcement{t, n.Entry.Sum})
		return t
	}
	if !n.Tombstone {
		last, e := &s.lastEvent[slot(n.Entry.Name)], seenEvent{n.Report, n.Reason, n.Entry.Sum, n.Entry.Owner}
		if *last == e {
			w.violated(eventRepeated, f.path(n.Entry.Name), reportNames[n.Report])
		}
		*last = e
	}
	return nil
}

func (s *sidecar) checkCounters() {
	var alive, dead, unknown int64
	for _, server := range s.servers {
		for i := range server.seen {
			switch server.seen[i].verdict.State {
			case leases.Alive:
				alive++
			case leases.Dead:
				dead++
			case leases.Unknown:
				unknown++
			}
		}
	}
	if c := &s.shared; c.Alive.Load() != alive || c.Dead.Load() != dead || c.Unknown.Load() != unknown || c.Queued.Load() < 0 {
		s.world.violated(countersWrong, "alive, dead, unknown, queued", fmt.Sprint(c.Alive.Load(), c.Dead.Load(), c.Unknown.Load(), c.Queued.Load()))
	}
}

// checkSettled is the fourth invariant. A stalled folder must hold up no other.
func (s *sidecar) checkSettled() {
	stalled := slices.ContainsFunc(s.world.folders[:], func(f *folder) bool { return f.stalled })
	for _, server := range s.servers {
		if !server.folder().stalled {
			server.checkSettled(stalled)
		}
	}
	if !stalled && s.shared.Queued.Load() != 0 {
		s.world.violated(countersWrong, "queued")
	}
}

func (s *server) checkSettled(otherStalled bool) {
	w, f := s.world, s.folder()
	mayPoll, files := s.incomplete > 0, 0
	for i, file := range f.files {
		s.checkSettledRecord(recordNames[i], file)
		if file != nil {
			files++
			s.expectOurs(&s.seen[i].knowledge, file.version)
			// No pin is sure to tell when a holder that we cannot see lets go of its lock.
			unseen := slices.ContainsFunc(file.owners, func(p *proc) bool { return p.alive() && (p.hidden || !p.namespace.inSight) })
			mayPoll = mayPoll || unseen && f.format.Locked != nil
			// Nothing tells that a sibling has left.
			mayPoll = mayPoll || w.siblingIn(f) != nil && s.seen[i].State == lifecycle.Unknown
		}
	}
	// A hidden pid cannot be pinned while a stalled worker has yet to serve its last exit.
	mayPoll = mayPoll || otherStalled && (w.findProcess(func(p *proc) bool { return p.hidden }) != nil || s.hiddenExitWaits())
	for _, t := range f.tombstones {
		displaced := t.used() && f.files[slot(t.Name)] != nil && (f.site == "project" || !w.deadByPID(f, t.version, false))
		mayPoll = true
		if !displaced && !w.policyOf(f).Keep.Stays() {
			w.violated(tombstoneStays, f.path(t.Name))
		}
	}
	s.checkClaims()
	s.checkNotesWritten()
	s.checkNotesDeleted()
	pins := s.checkPins()
	switch {
	case !s.due.IsZero() && !mayPoll:
		w.violated(timerStays, f.name)
	case s.uses != min(files+len(f.tombstones), 1) && !w.policyOf(f).Keep.Stays():
		w.violated(useWrong, f.name)
	case len(s.inside) > files:
		w.violated(watchStays, f.name)
	case !s.reached(task.Judged | task.Settled):
		w.violated(passNeverEnds, f.name)
	case pins+len(f.tombstones) == 0 && !mayPoll:
		s.checkClosed()
	}
}

func (s *server) checkSettledRecord(name string, file *file) {
	w, f, seen, event := s.world, s.folder(), s.seen[slot(name)], s.lastEvent[slot(name)]
	told := func(kind lifecycle.ReportKind) bool {
		return event.kind == kind && (file.Problem != "" || event.owner.PID == 0 || event.owner.PID == file.Owner.PID && event.owner.Start == file.Owner.Start)
	}
	switch kept := w.policyOf(f).Keep.Stays() || file != nil && (file.refused || s.mayBeUnseen(name, file.version)); {
	case file == nil || file.skipped:
		if file == nil && seen.State != 0 || file != nil && seen.State != lifecycle.Ignored {
			w.violated(recordOutOfDate, f.path(name))
		}
	case (s.provablyDead(name, file.version) || s.expired(file, seen)) && (!kept || seen.State != lifecycle.Reported):
		w.violated(deadRecordStays, f.path(name), bitName(stateNames, seen.State))
	case seen.sum != file.sum || seen.State&(lifecycle.Watching|lifecycle.Unknown|lifecycle.Reported) == 0:
		w.violated(recordOutOfDate, f.path(name), bitName(stateNames, seen.State))
	case seen.verdict.State == leases.Dead && slices.ContainsFunc(file.owners, (*proc).alive) && !w.isUndetectable(file.version) && !s.mayBeUnseen(name, file.version):
		w.violated(liveRecordRemoved, f.path(name), "it is only reported, but as dead")
	case seen.State == lifecycle.Reported:
		if !told(lifecycle.ReportStale) {
			w.violated(eventMissing, f.path(name), "stale")
		}
	case seen.verdict.State == leases.Unknown && (!told(lifecycle.ReportUnknown) || event.reason != seen.verdict.Reason):
		w.violated(eventMissing, f.path(name), "unknown")
	}
}

// hiddenExitWaits reports whether a stalled worker has yet to serve the exit of a hidden process.
func (s *sidecar) hiddenExitWaits() bool {
	return slices.ContainsFunc(s.processes.pins, func(p *pin) bool { return p.delivered && p.process.hidden })
}

// expired reports whether the policy has a record expire that nothing spares.
func (s *server) expired(file *file, seen seenRecord) bool {
	w, after := s.world, s.folder().policy.ExpireAfter
	if after == 0 || seen.State != lifecycle.Unknown || w.now.Sub(file.Written) < after || s.hiddenExitWaits() {
		return false
	}
	if file.Problem != "" { // any process may have been pinned for an earlier version
		return w.findProcess((*proc).visiblyAlive) == nil
	}
	return !w.mayOwn(file.version, (*proc).alive)
}

// checkPins returns how many pins the worker has.
func (s *server) checkPins() (count int) {
	for _, p := range s.processes.pins {
		if slices.Contains(p.listeners, worker.Listener(&s.worker.Mailbox)) {
			count++
			needed := slices.ContainsFunc(s.folder().files[:], func(f *file) bool {
				return f != nil && (f.Problem != "" || names(f.version, p.process))
			})
			if !needed || p.process.dead || s.stopping {
				s.world.violated(pinStays, s.folder().name, p.process.name)
			}
		}
	}
	return count
}

func (s *server) checkClosed() {
	if slices.ContainsFunc(s.configurations, func(f *fakeFolder) bool { return f.isOpen }) {
		s.world.violated(folderStaysOpen, s.folder().name)
	}
}

// checkStopped checks that halted workers leave nothing behind in memory.
func (s *sidecar) checkStopped() {
	for _, server := range s.servers {
		switch w, f := s.world, server.folder(); {
		case f.stalled:
		case !server.reached(task.Finished):
			w.violated(passNeverEnds, f.name)
		case !server.due.IsZero():
			w.violated(timerStays, f.name)
		case server.onChange != nil || len(server.inside)+server.incomplete > 0:
			w.violated(watchStays, f.name)
		default:
			server.checkNotesDeleted()
			server.checkPins()
			server.checkClosed()
		}
	}
}
