package worker

import (
	"sync"
	"time"

	"github.com/leasereap/leasereap/leases/internal/task"
)

// Running is a Worker with a task that steps it.
type Running struct {
	worker *Worker
	task   *task.Task

	mu      sync.Mutex
	pending task.Stage
}

// Start serves the folder until Halt. The group waits for its first pass.
func Start(group *task.Group, limit *task.Limit, shared *Shared, folder Folder) *Running {
	r := &Running{pending: task.Judged | task.Settled}
	path, source := folder.Describe()
	r.task = group.New(task.Subject{Path: path, Source: source}, limit, r.run)
	r.worker = New(shared, folder, r.task.Wake)
	r.task.Expect(r.pending)
	r.task.Wake()
	return r
}

// List is Mailbox.List.
func (r *Running) List() { r.worker.List() }

// WasActive reports whether anything has happened to the folder since the last call.
func (r *Running) WasActive() bool { return r.worker.active.Swap(false) }

// Recheck is Mailbox.Recheck, and has the group wait for that pass.
func (r *Running) Recheck() { r.request(task.Judged|task.Settled, r.worker.Recheck) }

// Reconfigure is Mailbox.Reconfigure, and has the group wait for that pass.
func (r *Running) Reconfigure(f Folder) {
	r.request(task.Judged|task.Settled, func() { r.worker.Reconfigure(f) })
}

// Halt is Mailbox.Halt, and has the group wait for the last tombstone.
func (r *Running) Halt() { r.request(task.Finished, r.worker.Halt) }

// request keeps a worker that has yet to read the request from answering it.
func (r *Running) request(stages task.Stage, send func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending |= stages
	r.task.Expect(stages)
	send()
}

func (r *Running) run() (stay bool) {
	for w := r.worker; ; {
		stepped := w.Step(time.Now())
		// Folders that take turns are all open at once, so one that is short of descriptors keeps its turn.
		if w.folder.MayStayOpen() {
			r.task.Progress()
		} else {
			r.task.ProgressInTurn()
		}
		if !stepped {
			next, pinned := w.Rest()
			r.task.WakeAt(next)
			r.reportStages()
			return pinned
		}
		if len(w.actions) == 0 && !w.halted {
			r.reportStages()
		}
	}
}

func (r *Running) reportStages() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending == 0 || r.worker.hasRequest() {
		return
	}
	if reached := r.pending & r.worker.Reached(); reached != 0 {
		r.pending &^= reached
		r.task.Reach(reached)
	}
}
