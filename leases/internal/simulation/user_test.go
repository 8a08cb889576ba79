package simulation

import (
	"cmp"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/watcher/process"
)

// This file has a blocked user, who runs explain, free and wait, and does as told.

// beatInterval is how often the owner of a "heartbeat" lock touches it.
const beatInterval = 5 * time.Second

// request is one run of free that has shown its evidence, and has the user's yes.
type request struct {
	path    string
	agreed  lifecycle.Diagnosis
	began   time.Time
	touches lifecycle.Touches
}

// diagnose gathers as package records does. It returns false if there is no record.
func (w *world) diagnose(path string, touches *lifecycle.Touches) (lifecycle.Diagnosis, bool) {
	f, name := w.folder(path), recordNames[slot(path)]
	file := f.files[slot(path)]
	if file == nil || file.skipped {
		return lifecycle.Diagnosis{}, false
	}
	w.learnAtRead(f, file)
	w.findsHeirs(f, name)
	c := lifecycle.Case{Entry: f.entry(name, file.version), Policy: w.policyOf(f)}
	c.Facts = w.gatherCompletely(f, c.Entry)
	c.Watcher = lifecycle.Predict(c.Entry, c.Facts, func() error { return f.check(c.Entry) }, c.Policy, w.now)
	if file.refused {
		c.Protection = "a rule protects it"
	}
	*touches = touches.Update(file.lastTouch(w.now), w.now)
	c.Touches = *touches

	coverage := lifecycle.AllSeen
	if c.Facts.Sharing != 0 && c.Facts.PIDSpace != leases.SharedPIDSpace {
		coverage = lifecycle.SomeUnseen
	}
	recorded := lifecycle.RecordedOwners(c.Record, c.Facts)
	for i, named := range recorded.Processes {
		if p := w.withPID(named.PID); p != nil {
			recorded.Processes[i] = p.details()
		}
	}
	c.Answers = []lifecycle.Candidates{recorded, {Basis: lifecycle.HoldsLock, Processes: f.lockers(file), Coverage: coverage}}
	if file.sign == byGit {
		gits := lifecycle.Candidates{Basis: lifecycle.RunsGit, Coverage: coverage}
		for _, p := range file.owners {
			if p.canBeInspected() {
				gits.Processes = append(gits.Processes, p.details())
			}
		}
		c.Answers = append(c.Answers, gits)
	}
	return lifecycle.Diagnose(c), true
}

func (w *world) withPID(pid int) *proc {
	return w.findProcess(func(p *proc) bool { return p.identity().PID == pid })
}

func (p *proc) canBeInspected() bool { return p.visiblyAlive() && !p.hidden }

// details has no pid for a process that we cannot see.
func (p *proc) details() process.Details {
	return process.Details{Identity: p.identity(), Orphan: p.orphan, Attached: true, Abandoned: p.orphan}
}

// holders are the live processes that have a kernel lock on a file.
func (f *folder) holders(file *file) (holders []*proc) {
	if f.format.Locked != nil {
		holders = slices.Clone(file.owners)
	}
	if file.open && file.locker != nil {
		holders = append(holders, file.locker)
	}
	return slices.DeleteFunc(holders, func(p *proc) bool { return p.dead })
}

func (f *folder) lockers(file *file) (lockers []process.Details) {
	for _, p := range f.holders(file) {
		if p.hidden {
			lockers = append(lockers, process.Details{})
		} else {
			lockers = append(lockers, p.details())
		}
	}
	if file.open && file.locker == nil {
		lockers = append(lockers, process.Details{})
	}
	return lockers
}

func (v *version) lastTouch(now time.Time) time.Time {
	if v.sign != byHeartbeat {
		return v.Written
	}
	if owner := v.owners[0]; owner.dead {
		now = owner.died
	}
	return v.Written.Add(now.Sub(v.Written).Truncate(beatInterval))
}

// beginFree runs free up to its question, and answers yes.
func (w *world) beginFree(path string) bool {
	r := &request{path: path, began: w.now}
	agreed, found := w.diagnose(path, &r.touches)
	if !found || agreed.Next != lifecycle.Free {
		return false
	}
	r.agreed, w.request = agreed, r
	return true
}

// tryFree is one turn of free's loop. The request ends, unless the answer is NotYet.
func (w *world) tryFree() (lifecycle.Permission, lifecycle.Diagnosis) {
	r, f := w.request, w.folder(w.request.path)
	now, found := w.diagnose(r.path, &r.touches)
	permission := lifecycle.Outdated
	if found {
		permission = lifecycle.Permit(r.agreed, now, w.now.Sub(r.began))
	}
	if permission != lifecycle.NotYet {
		w.request = nil
	}
	if permission != lifecycle.Proceed {
		return permission, now
	}
	if f.check(now.Entry) != nil {
		return lifecycle.Refuse, now
	}
	w.checkConsent(r, f.files[slot(r.path)])
	w.reached.addReason(leases.FreedByUser)
	f.notes[slot(r.path)] = nil
	w.setName(f, now.Name, nil)
	return permission, now
}

// finishFree lets time pass until the request has ended.
func (w *world) finishFree() (lifecycle.Permission, lifecycle.Diagnosis) {
	for began := w.now; ; w.setClock(w.now.Add(time.Second)) {
		if permission, d := w.tryFree(); permission != lifecycle.NotYet || w.now.Sub(began) > settleTime {
			return permission, d
		}
	}
}

// checkConsent is the sixth invariant. Where nothing shows an owner, consent stands for its death.
func (w *world) checkConsent(r *request, file *file) {
	for _, p := range file.owners {
		shows := names(file.version, p) && p.namespace.inSight || file.sign == byGit && p.canBeInspected() || file.sign == byHeartbeat
		unasked := !r.agreed.Has(lifecycle.Unproven) && !w.mayMislead(w.folder(r.path), file.version)
		if p.alive() && (shows || unasked) {
			w.violated(consentRemovedLive, r.path, p.name)
		}
	}
}

// mayMislead reports whether a record's writer is out of sight, with no sign of that.
func (w *world) mayMislead(f *folder, v *version) bool {
	writer := v.owners[0].namespace
	return !writer.inSight && (!w.exposed(f) && v.Owner.Namespace == "" || f.site == "vouched" || v.hasTwin() || w.isUndetectable(v))
}

// explain checks the seventh and eighth invariants, and changes nothing.
func (w *world) explain(path string) (lifecycle.Diagnosis, bool) {
	w.finishDying()
	d, found := w.diagnose(path, new(lifecycle.Touches))
	f := w.folder(path)
	switch file := f.files[slot(path)]; {
	case !found:
	case w.sibling != nil && w.now.Sub(file.Written) < claimDelay: // its claim is a change
	case d.Next == lifecycle.Kill:
		// Whoever holds the lock of a live owner's record works for that owner, unless it is that owner, left behind.
		wanted := func(p *proc) bool { return p.alive() && (!p.orphan || file.locker != p) }
		if slices.ContainsFunc(file.owners, wanted) && !w.mayMislead(f, file.version) {
			w.violated(adviceKillsLive, path)
		}
	case d.Next == lifecycle.Free:
		c := w.snapshot()
		c.beginFree(path)
		permission, last := c.finishFree()
		// explain does not wait for a heartbeat, and says that free will.
		if announced := d.Has(lifecycle.JustTouched) && last.Has(lifecycle.Heartbeat); permission != lifecycle.Proceed && !announced {
			w.violated(adviceRefused, path)
		}
		w.err = cmp.Or(w.err, c.err)
	}
	return d, found
}

// followAdvice is the ninth invariant. A wait lasts until the record's real users have exited.
func (w *world) followAdvice(path string) {
	w.repair()
	w.freePIDs()
	f := w.folder(path)
	for range 5 {
		d, found := w.explain(path)
		file := f.files[slot(path)]
		if !found || d.Next == lifecycle.NoStep && file.refused {
			return
		}
		if d.Next == lifecycle.Free && w.beginFree(path) {
			_, d = w.finishFree()
		}
		if d.Next == lifecycle.Wait || d.Next == lifecycle.Kill {
			w.endBlockers(d, file)
		}
		if d.Next == lifecycle.Wait && w.waitHangs(path, d) {
			break
		}
	}
	w.violated(userStaysBlocked, path)
}

// waitHangs reports whether a wait that began at a diagnosis would go on, though nothing uses the record now.
func (w *world) waitHangs(path string, began lifecycle.Diagnosis) bool {
	seen, step := lifecycle.Waiting{}.After(began)
	for range 2 {
		d, found := w.diagnose(path, new(lifecycle.Touches))
		if !found || d.InUse() {
			return false
		}
		seen, step = seen.After(d)
	}
	return step != lifecycle.Unlocked && step != lifecycle.Remains
}

func (w *world) endBlockers(d lifecycle.Diagnosis, file *file) {
	ending := slices.Clone(file.owners)
	for _, b := range d.Blockers {
		if p := w.withPID(b.Process.PID); p != nil && b.Process.PID != 0 {
			ending = append(ending, p)
		}
	}
	for _, p := range ending {
		if p.alive() {
			w.kill(p)
		}
	}
	w.freePIDs()
}
