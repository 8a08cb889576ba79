package simulation

import (
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// This file says what a sidecar can know, and what it cannot. It restates
// docs/internals/verdicts.md without Judge.

const (
	// clockMargin is how much younger than its record a bare pid's owner could look.
	clockMargin = 2 * time.Second
	// clockGrain is the same, where the clock is known not to have been stepped.
	clockGrain = 2 * tick
	// maxIdle is how long before a write its writer may have run last.
	maxIdle = 1500 * time.Millisecond
)

// knowledge is what a worker has had the chance to learn about one name.
type knowledge struct {
	owner leases.Owner // the pid and start that it last read there
	// witnessed says that the record came to name that owner while we watched, and that
	// nobody was there since whose records could outlast its presence.
	witnessed bool
	ours      store.Sum // the version that was witnessed with its owners beside us
	announced store.Sum // the version whose writer's leasereap was present
	// sawSibling lasts until EndTime after missedSibling, the first look that found it gone.
	sawSibling    bool
	missedSibling time.Time
	arrived       bool // as in leases.Site
}

// observeSurvey follows each look at a record.
func (s *server) observeSurvey(e *store.Entry, facts leases.Facts) {
	k, file := &s.seen[slot(e.Name)].knowledge, s.folder().files[slot(e.Name)]
	if owner := (leases.Owner{PID: e.Owner.PID, Start: e.Owner.Start, Namespace: e.Owner.Namespace}); e.Problem == "" && set(&k.owner, owner) {
		k.witnessed = !s.shared.Once && e.Written.After(s.shared.Began)
	}
	k.witnessed, k.arrived = k.witnessed && !facts.Siblings.MayBeMissed(), facts.Arrived == leases.DuringWatch
	switch {
	case facts.Siblings.Present():
		k.sawSibling, k.missedSibling = true, time.Time{}
	case k.missedSibling.IsZero():
		k.missedSibling = s.world.now
	case s.world.now.Sub(k.missedSibling) >= lifecycle.EndTime:
		k.sawSibling = false
	}
	if file == nil || file.sum != e.Sum {
		return
	}
	writer := file.owners[0].namespace
	if writer.present {
		k.announced = file.sum
	}
	if writer == s.world.here { // one below us shows only to a search
		k.learnIfOurs(file.version)
	}
	if s.cannotDetect(k, file.version) && !s.world.isUndetectable(file.version) {
		s.world.undetectable = append(s.world.undetectable, file.version)
	}
}

// expectOurs is for a worker that has had time to search, and to miss a sibling.
func (s *server) expectOurs(k *knowledge, v *version) {
	k.sawSibling = s.world.siblingIn(s.folder()) != nil
	k.learnIfOurs(v)
}

func (k *knowledge) learnIfOurs(v *version) {
	unseen := slices.ContainsFunc(v.owners, func(p *proc) bool { return p.hidden || !p.visiblyAlive() })
	if k.witnessed && v.Problem == "" && !unseen && !k.sawSibling {
		k.ours = v.sum
	}
}

// cannotDetect has the cases in which a live record may be removed. In each, its writer is
// out of sight and has no leasereap beside it when we look.
func (s *server) cannotDetect(k *knowledge, v *version) bool {
	w, writer := s.world, v.owners[0]
	// Its pid is that of an older process of ours, which has run since.
	mistakable := func(owner *proc) bool {
		return nil != w.findProcess(func(p *proc) bool {
			exactly := v.Owner.Start.OS == "" || p.outerProc
			return p.pid == owner.pid && p.namespace.inSight && !p.hidden && p.user == writer.user && exactly &&
				p.started.Sub(v.Written) <= clockGrain && p.mayHaveWritten(v.Record)
		})
	}
	switch ns := writer.namespace; {
	case ns.inSight || ns.present && w.exposed(s.folder()) || ns.dying() && k.announced == v.sum:
		return false
	case s.folder().site == "vouched": // wrongly
		return true
	case v.hasTwin():
		return true
	case !w.exposed(s.folder()):
		return slices.ContainsFunc(v.owners, mistakable)
	case s.shared.Once || s.shared.Began.Sub(v.Written) > clockGrain || k.announced == v.sum:
		return false
	default: // it wrote while we watched
		return !slices.ContainsFunc(v.owners, func(owner *proc) bool { return !mistakable(owner) })
	}
}

// hasTwin reports whether a process of ours fits the record as well as its owner does.
func (v *version) hasTwin() bool {
	return v.Owner.Start.OS != "" && v.Owner.Namespace == "" && slices.ContainsFunc(v.owners, func(p *proc) bool { return p.twin })
}

// mayBeUnseen reports whether a dead record may stay because the worker never saw its owner.
func (s *server) mayBeUnseen(name string, v *version) bool {
	f, seen := s.folder(), &s.seen[slot(name)]
	n := f.noteOn(name, v.sum)
	noted := n != nil && n.during != s.sidecar && f.format.Locked == nil
	return f.site == "project" && v.KnownBy == leases.ByRecord && !noted && seen.confirmed != v.sum && s.notes.written[slot(name)] != v.sum
}

// isUndetectable lasts as long as the version, since a note may keep the mistake.
func (w *world) isUndetectable(v *version) bool { return slices.Contains(w.undetectable, v) }

// provablyDead reports whether the worker must have found the record of a name dead.
func (s *server) provablyDead(name string, v *version) bool {
	w, f, seen := s.world, s.folder(), &s.seen[slot(name)]
	if v.blank {
		n := f.notes[slot(name)]
		return !seen.arrived && v.Written.Before(w.bootTime) && (!f.format.AnyName || n != nil && n.boot != w.boot && !v.Written.After(n.written))
	}
	pidIsOurs := seen.confirmed == v.sum || seen.ours == v.sum
	n := f.noteOn(name, v.sum)
	if n == nil || f.format.Locked != nil || slices.ContainsFunc(v.owners, (*proc).alive) {
		return w.deadByPID(f, v, pidIsOurs)
	}
	if n.boot != w.boot {
		return true
	}
	// Only in an exposed folder does a watcher look out for the end of a sibling.
	here := n.by.number == w.here.number
	ended := n.endsWithLock && !n.by.present && (w.exposed(f) || n.by.leftDuring != s.sidecar)
	if n.during == s.sidecar || !here && !ended {
		return w.deadByPID(f, v, pidIsOurs || here || ended)
	}
	// A note from elsewhere does not speak against an older process: its writer may have
	// taken that one's record for its own.
	return nil == w.findProcess(func(p *proc) bool {
		older := (v.Owner.Start.OS == "" || p.outerProc) && p.started.Sub(v.Written) <= clockGrain
		return p.namespace.inSight && names(v, p) && (p.hidden || n.lists(p) || hasExactStart(v, p) || older && !here)
	})
}

// deadByPID uses no note. pidIsOurs says that the sidecar has seen the owner alive.
func (w *world) deadByPID(f *folder, v *version, pidIsOurs bool) bool {
	switch {
	case v.Problem != "" || v.skipped || slices.ContainsFunc(v.owners, (*proc).alive):
		return false
	case f.format.Locked != nil:
		return !w.mayOwn(v, func(p *proc) bool { return p.dead })
	}
	o := v.Owner
	pidIsOurs = pidIsOurs || f.site == "vouched" && w.siblingIn(f) == nil || o.Namespace == w.here.number && o.Boot == w.bootID() ||
		!w.exposed(f) && (o.Namespace == "" || o.Namespace == w.here.number)
	return pidIsOurs && !w.mayOwn(v, func(*proc) bool { return true })
}

// mayOwn reports whether the sidecar could take one of these processes for the owner.
func (w *world) mayOwn(v *version, among func(*proc) bool) bool {
	return nil != w.findProcess(func(p *proc) bool {
		inTime := (v.Owner.Start.OS == "" || p.outerProc) && p.started.Sub(v.Written) <= clockMargin
		return among(p) && p.namespace.inSight && names(v, p) && (p.hidden || inTime || hasExactStart(v, p))
	})
}

// names reports whether the process's pid can be read in the record.
func names(v *version, p *proc) bool {
	for o := range v.Owners() {
		if o.PID == v.pidOf(p) {
			return true
		}
	}
	return false
}

// pidOf is the pid that a record would have for the process. One that we learned is as we see it.
func (v *version) pidOf(p *proc) int {
	if v.KnownBy != leases.ByRecord {
		return p.identity().PID
	}
	return p.pid
}

// hasExactStart also holds for a process of a later boot whose pid and start recur.
func hasExactStart(v *version, p *proc) bool {
	for o := range v.Owners() {
		if o.PID == v.pidOf(p) && o.Start.Value == p.start {
			return true
		}
	}
	return false
}
