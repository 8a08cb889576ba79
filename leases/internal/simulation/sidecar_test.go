package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/internal/task"
	"github.com/leasereap/leasereap/leases/internal/worker"
)

// This file runs the real workers, one step at a time.

const (
	pollInterval = 5 * time.Second
	// settleTime outlasts every grace, expiry and back-off, one after the other.
	settleTime = 35 * time.Second
	// maxSteps is more than any history needs while its clock stands still.
	maxSteps = 2000
)

// sidecar is one run of watch or sweep. All of it is lost in a crash.
type sidecar struct {
	world     *world
	shared    worker.Shared
	processes fakeProcesses
	outbox    fakeOutbox
	servers   [2]*server
	stepping  *server
	stopping  bool
}

// server is a worker, with what the fakes keep for it.
type server struct {
	*sidecar
	index  int
	worker *worker.Worker
	// A worker steps only once it is woken or due, so a lost wake-up shows.
	woken bool
	due   time.Time

	configurations []*fakeFolder
	inUse          *fakeFolder // the last that the worker opened
	listing        bool        // one may be under way
	lockUsers      int         // of its presence lock
	uses           int         // calls of Use that are not done
	claims         [len(recordNames)]int
	notes          noteDuties
	watches
	observations
}

func (s *server) folder() *folder { return s.world.folders[s.index] }

func (s *sidecar) serving(f *folder) *server { return s.servers[slices.Index(s.world.folders[:], f)] }

func (w *world) policyOf(f *folder) lifecycle.Policy {
	policy := f.policy
	policy.Notes = !w.dryRun && !f.format.LearnsOwners()
	if w.dryRun {
		policy.Keep.Why = lifecycle.DryRun
	}
	policy.PollInterval = pollInterval
	if store.Unguarded(f.format) {
		policy.Linger = store.Linger
	}
	return policy
}

// startSidecar takes the place of one that is running.
func (w *world) startSidecar(sweep bool) *sidecar {
	w.crash()
	s := &sidecar{world: w}
	s.processes.sidecar, s.outbox.sidecar = s, s
	s.shared = worker.Shared{Processes: &s.processes, Outbox: &s.outbox, Once: sweep, PollInterval: pollInterval, Began: w.now, Trace: s.trace}
	for i, f := range w.folders {
		server := &server{sidecar: s, index: i, woken: true}
		server.worker = worker.New(&s.shared, server.newFolder(), func() { server.woken = true })
		s.servers[i], f.fixed = server, true
	}
	w.sidecar = s
	return s
}

func (s *sidecar) trace(input lifecycle.InputKind, r *lifecycle.Record) {
	s.world.reached.states |= r.State
	s.world.reached.inputs |= input
	if log := s.world.log; log != nil {
		log(fmt.Sprintf("    %v %s: %s -> %s %v, pinned %v", s.world.now.Sub(epoch), s.stepping.folder().path(r.Name),
			bitName(inputNames, input), bitName(stateNames, r.State), r.Verdict, r.History.Pinned))
	}
	s.stepping.observe(r)
}

// crash takes our container with it, if the sidecar is its entrypoint.
func (w *world) crash() {
	if w.sidecar != nil && w.here.role == entrypoint {
		w.restartContainer("new-number")
	}
	w.killSidecar()
}

func (w *world) killSidecar() {
	s := w.sidecar
	w.sidecar = nil
	if s == nil {
		return
	}
	// A listing has a goroutine, which only its worker can end. It does so in a copy
	// of the world, where its last actions change nothing.
	for _, server := range s.servers {
		if server.listing {
			s.world = w.snapshot()
			s.world.log, s.world.reached, s.stepping = nil, &coverage{}, server
			for server.worker.Halt(); server.worker.Step(w.now); { //nolint:revive // the condition does the work
			}
		}
	}
}

func (s *sidecar) stop() {
	s.stopping = true
	for _, server := range s.servers {
		server.worker.Halt()
	}
}

// step does as worker.Running does. It reports whether the worker was ready to run.
func (s *server) step() bool {
	w := s.world
	if w.err != nil || s.folder().stalled || !s.woken && (s.due.IsZero() || s.due.After(w.now)) || s.shared.Once && s.reached(task.Settled) {
		return false
	}
	s.woken, s.stepping = false, s
	if s.worker.Step(w.now) {
		s.woken = true
	} else {
		s.due, _ = s.worker.Rest()
	}
	s.checkCounters()
	s.checkPresence()
	return true
}

func (s *server) reached(stages task.Stage) bool { return s.worker.Reached()&stages == stages }

// run delivers and steps until nothing is left to do at this time.
func (s *sidecar) run() (ran bool) {
	for range maxSteps {
		busy := s.processes.deliverExits() || s.processes.deliverSearches() || s.outbox.writeEvent()
		for _, server := range s.servers {
			server.deliverNotices()
			if server.step() {
				busy = true
			}
		}
		if !busy {
			return ran
		}
		ran = true
	}
	s.world.violated(neverRests, "the sidecar")
	return true
}

// runFor moves the clock from each timer to the next. It stays at the last that is due.
func (s *sidecar) runFor(d time.Duration) {
	w := s.world
	for end := w.now.Add(d); w.err == nil; {
		s.run()
		next := end
		for _, server := range s.servers {
			if server.due.After(w.now) && server.due.Before(next) && !server.folder().stalled {
				next = server.due
			}
		}
		if next.Equal(end) {
			return
		}
		w.setClock(next)
	}
}

// finishSweep lets a sweep end, which it must do whatever faults remain.
func (s *sidecar) finishSweep() {
	s.runFor(settleTime)
	for _, server := range s.servers {
		if !server.folder().stalled && !server.reached(task.Settled) {
			s.world.violated(sweepNeverEnds, server.folder().name)
		} else if !server.folder().stalled {
			server.checkNotesDeleted()
		}
	}
}

// settle ends the faults, lets a watcher catch up, and checks the result.
func (w *world) settle() {
	w.finishDying()
	w.checkPredictions()
	if s := w.sidecar; s != nil && s.shared.Once {
		s.finishSweep()
		w.crash()
	}
	w.repair()
	w.freePIDs()
	if s := w.sidecar; s != nil && s.stopping {
		s.runFor(settleTime)
		s.checkStopped()
		w.crash()
	}
	if w.sidecar == nil {
		w.startSidecar(false)
	}
	w.sidecar.run()
	for _, server := range w.sidecar.servers {
		if !server.folder().stalled {
			server.makeUpForLostNotices()
		}
	}
	w.sidecar.runFor(settleTime)
	w.sidecar.checkSettled()
}

// finishDying comes before a snapshot, in which no process may die.
func (w *world) finishDying() {
	if w.sibling.dying() {
		w.killSibling()
	}
}

// finish ends every history. The deaths show an owner that nobody was watching.
func (w *world) finish() {
	for _, f := range w.folders {
		f.stalled = false
	}
	w.finishDying()
	w.checkSweep()
	w.settle()
	w.killAll()
	w.sidecar.runFor(settleTime)
	w.sidecar.checkSettled()
	if w.killSibling() {
		w.sidecar.runFor(settleTime)
		w.sidecar.checkSettled()
	}
}
