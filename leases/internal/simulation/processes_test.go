package simulation

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/worker"
	"github.com/leasereap/leasereap/watcher/process"
)

// tick is the unit of a process's start.
const tick = 10 * time.Millisecond

// systemInit is a host's pid 1. It never exits, and no other process has its start.
var systemInit = process.Identity{PID: 1, Start: math.MaxUint32}

type proc struct {
	name                   string
	namespace              *namespace
	pid                    int  // as it knows itself
	hidden                 bool // the sidecar sees only that the pid is taken
	user                   int  // 0 is the sidecar's
	outerProc              bool // it reads its start from the sidecar's /proc
	twin                   bool // it is in the sibling, and has the pid and start of a process of ours
	orphan                 bool // its parent has gone
	started, lastRan, died time.Time
	start                  uint64 // in ticks since the boot
	// A dead process that is still in world.processes is exiting: it looks alive, unless it
	// is a zombie already.
	dead, zombie bool
}

// identity is how the sidecar knows the process.
func (p *proc) identity() process.Identity {
	switch {
	case !p.namespace.inSight:
		return process.Identity{}
	case p.hidden:
		return process.Identity{PID: p.pid}
	default:
		return process.Identity{PID: p.pid + p.namespace.offset, Start: p.start}
	}
}

func (p *proc) visiblyAlive() bool { return !p.dead && p.namespace.inSight }
func (p *proc) alive() bool        { return !p.dead }

func (w *world) findProcess(match func(*proc) bool) *proc {
	if i := slices.IndexFunc(w.processes, match); i >= 0 {
		return w.processes[i]
	}
	return nil
}

func (w *world) living(name string) *proc {
	return w.findProcess(func(p *proc) bool { return p.name == name && !p.dead })
}

// startProcess takes a namespace; or "hidden" for a hidden process in ours, or
// "other-user" for one of another user outside, or "sandbox" for one in the container
// below us that has our /proc. A host's outside is a virtual machine.
func (w *world) startProcess(name, pid, where string) bool {
	p := proc{name: name, namespace: w.here, pid: number(pid), hidden: where == "hidden"}
	switch where {
	case "container", "sandbox":
		p.namespace, p.outerProc = w.container, where == "sandbox"
	case "sibling":
		p.namespace = w.sibling
	case "outside":
		p.namespace = w.outside
	case "other-user":
		p.namespace, p.user = w.outside, 1
	}
	// Only in the container below us is pid 1 an ordinary program.
	if p.namespace == nil || p.namespace.dying() || p.pid == 1 && p.namespace != w.container ||
		w.living(name) != nil || w.findProcess(func(o *proc) bool { return o.pid == p.pid && o.namespace == p.namespace }) != nil {
		return false
	}
	w.spawn(p)
	return true
}

// startTwins starts a process beside us, and one in the sibling with the same pid and start.
func (w *world) startTwins(ours, theirs, pid string) bool {
	taken := w.findProcess(func(p *proc) bool { return p.pid == number(pid) && p.namespace == w.sibling })
	if w.sibling == nil || w.sibling.inSight || w.sibling.dying() || taken != nil || ours == theirs || w.living(theirs) != nil || !w.startProcess(ours, pid, "here") {
		return false
	}
	twin := *w.living(ours)
	twin.name, twin.namespace, twin.twin = theirs, w.sibling, true
	w.processes = append(w.processes, &twin)
	return true
}

// strangersStart is what a process with outerProc reads as its own start.
func (w *world) strangersStart(p *proc) uint64 {
	if stranger := w.findProcess(func(o *proc) bool { return o.pid == p.pid && o.namespace == w.here }); stranger != nil {
		return stranger.start
	}
	return systemInit.Start - 1 // a kernel thread's
}

// mayHaveWritten is false for a process that has been idle since well before the write.
func (p *proc) mayHaveWritten(r leases.Record) bool { return r.Written.Sub(p.lastRan) < maxIdle }

// spawn takes a tick, so that only twins have the same start within a boot.
func (w *world) spawn(p proc) {
	w.setClock(w.now.Add(tick))
	p.started, p.lastRan, p.start = w.now, w.now, uint64(w.now.Sub(w.bootTime)/tick)
	w.processes = append(w.processes, &p)
}

// kill leaves the process exiting, until freePIDs.
func (w *world) kill(p *proc) {
	if p.alive() {
		p.dead, p.died = true, w.now
	}
	for _, f := range w.folders {
		for _, file := range f.files {
			if file != nil && file.locker == p {
				file.open, file.locker = false, nil
			}
		}
	}
	if w.sidecar != nil {
		w.sidecar.processes.noticeExit(p)
	}
}

func (w *world) freePIDs() bool {
	before := len(w.processes)
	w.processes = slices.DeleteFunc(w.processes, func(p *proc) bool { return p.dead })
	return len(w.processes) < before
}

// reusePID kills a process, and starts another that has its name and pid.
func (w *world) reusePID(p *proc) {
	successor := *p
	successor.twin = false
	w.kill(p)
	w.freePIDs()
	if !p.namespace.dying() {
		w.spawn(successor)
	}
}

func (w *world) killAll() {
	for _, p := range w.processes {
		w.kill(p)
	}
	w.freePIDs()
}

// fakeProcesses is a worker.Processes that behaves as packages owners and evidence do on Linux.
type fakeProcesses struct {
	*sidecar
	pins     []*pin
	searches []func() // their results are on the way
}

type pin struct {
	id        process.Identity
	process   *proc
	listeners []worker.Listener
	// The exit is on its way, or has reached the listeners.
	noticed, delivered bool
}

func (f *fakeProcesses) pinOf(id process.Identity) *pin {
	if i := slices.IndexFunc(f.pins, func(p *pin) bool { return p.id == id }); i >= 0 {
		return f.pins[i]
	}
	return nil
}

func (f *fakeProcesses) remove(p *pin) {
	f.pins = slices.DeleteFunc(f.pins, func(other *pin) bool { return other == p })
}

var errPin = errors.New("cannot watch the process")

func (f *fakeProcesses) Pin(id process.Identity, l worker.Listener) error {
	p := f.pinOf(id)
	switch {
	case p == nil:
		target := f.world.findProcess(func(p *proc) bool { return p.identity() == id })
		if id == systemInit {
			target = &proc{name: "init", pid: 1}
		}
		if f.world.pinFault.strikes() {
			return errPin
		} else if target == nil || target.zombie {
			return process.ErrGone
		}
		p = &pin{id: id, process: target, noticed: target.dead}
		f.pins = append(f.pins, p)
	case p.delivered && id.Start == 0:
		return errPin
	case p.delivered:
		return process.ErrGone
	}
	p.listeners = append(p.listeners, l)
	return nil
}

func (f *fakeProcesses) Confirm(id process.Identity, l worker.Listener) bool {
	return f.pinOf(id) == nil && f.Pin(id, l) == nil
}

func (f *fakeProcesses) Unpin(id process.Identity, l worker.Listener) {
	if p := f.pinOf(id); p != nil {
		p.listeners = slices.DeleteFunc(p.listeners, func(other worker.Listener) bool { return other == l })
		if len(p.listeners) == 0 {
			f.remove(p)
		}
	}
}

func (f *fakeProcesses) noticeExit(dead *proc) {
	for _, p := range f.pins {
		p.noticed = p.noticed || p.process == dead
	}
}

func (f *fakeProcesses) deliverExits() (delivered bool) {
	for _, p := range f.pins {
		if p.noticed && !p.delivered {
			p.delivered, delivered = true, true
			p.tell(process.Exit{Identity: p.id, At: f.world.now})
		}
	}
	return delivered
}

// loseTrack has the back end give up on a process, dead or alive.
func (f *fakeProcesses) loseTrack(name string) bool {
	for _, p := range f.pins {
		if p.process.name == name && !p.delivered {
			p.tell(process.Exit{Identity: p.id, At: f.world.now, Unsure: true})
			f.remove(p)
			return true
		}
	}
	return false
}

func (p *pin) tell(exit process.Exit) {
	for _, l := range p.listeners {
		l.Exited(exit)
	}
}

func (*fakeProcesses) Account(int) process.Account { return process.Account{} }

func (*fakeProcesses) AccountIfRunning(process.Identity) (process.Account, bool) {
	return process.Account{}, false
}

func (f *fakeProcesses) Gather(r leases.Record, survey leases.Facts, h lifecycle.History) leases.Facts {
	return f.world.gather(r, survey, h)
}

func (w *world) gather(r leases.Record, facts leases.Facts, h lifecycle.History) leases.Facts {
	h.AddTo(&facts)
	if !h.Exited {
		for o := range r.Owners() {
			w.inspect(&facts, r, h, o.PID, o.PID)
		}
	}
	return facts
}

// inspect adds whatever has the pid outer in the sidecar's namespace.
func (w *world) inspect(facts *leases.Facts, r leases.Record, h lifecycle.History, pid, outer int) {
	if outer == 1 && w.here.role == onHost {
		facts.Processes = append(facts.Processes, leases.Process{PID: 1, Outer: 1, Start: systemInit.Start, Started: w.bootTime, Init: true})
	}
	p := w.findProcess(func(p *proc) bool { return p.identity().PID == outer })
	if p == nil || slices.Contains(h.Gone, p.identity()) {
		return
	}
	whoWrote, pinned := facts.OwnerNamed == leases.DuringWatch && facts.Exposed(), slices.Contains(h.Pinned, p.identity())
	if p.zombie && (!whoWrote || pinned) {
		return
	}
	seen := leases.Process{PID: pid, Outer: outer, Hidden: p.hidden, Pinned: pinned}
	if !p.hidden {
		facts.Clock.DriftKnown = true
		seen.Start, seen.Started, seen.OuterProc, seen.Namespace = p.start, p.started, p.outerProc, p.namespace.number
		seen.MayWrite = (whoWrote || facts.Removal == leases.SeenOnly) && facts.User == p.user && p.mayHaveWritten(r)
	}
	facts.Processes = append(facts.Processes, seen)
}

// Search scans at once, so that its result is as old as it may be.
func (f *fakeProcesses) Search(found func(worker.Search)) {
	result := f.world.scan()
	f.searches = append(f.searches, func() { found(result) })
}

func (f *fakeProcesses) deliverSearches() bool { return callAll(&f.searches) }

// callAll empties a queue of calls, and reports whether it had any.
func callAll(queue *[]func()) bool {
	calls := *queue
	*queue = nil
	for _, call := range calls {
		call()
	}
	return len(calls) > 0
}

// containerScan is an worker.Search.
type containerScan struct {
	world *world
	found []*proc
}

func (w *world) scan() *containerScan {
	s := &containerScan{world: w}
	for _, p := range w.processes {
		if p.namespace.inSight && p.namespace != w.here {
			s.found = append(s.found, p)
		}
	}
	return s
}

func (s *containerScan) Add(facts *leases.Facts, r leases.Record, h lifecycle.History) {
	for o := range r.Owners() {
		for _, p := range s.found {
			if p.pid == o.PID {
				s.world.inspect(facts, r, h, o.PID, p.identity().PID)
			}
		}
	}
}
