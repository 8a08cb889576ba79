// Package task runs the work of each folder on a goroutine of its own, so that a
// slow filesystem holds up no other. A task with nothing to do needs no goroutine.
// Its Group notices when one hangs, and then stops waiting for it.
package task

import (
	"sync"
	"sync/atomic"
	"time"
)

// Subject is what a task works on: a path, and the name of a source that leads to it.
type Subject struct{ Path, Source string }

// Task calls one function after each Wake, and never twice at once.
type Task struct {
	group *Group
	Subject
	limit   *Limit
	run     func() (stay bool)
	steps   atomic.Uint32
	hasTurn atomic.Bool

	mu    sync.Mutex
	wake  chan struct{} // nil unless it has a goroutine, or waits for one
	timer *time.Timer

	// These are guarded by the group's mutex.
	pending Stage
	checked uint32 // progress, at the group's last check
	awaited bool   // wait for it although it is stalled: another stalled task has just recovered
	silent  int    // checks in a row that found no progress
}

// New returns a task that works on the subject. If run returns true, its goroutine stays
// for the next Wake, which then takes effect some microseconds sooner.
func (g *Group) New(subject Subject, limit *Limit, run func() (stay bool)) *Task {
	return &Task{group: g, Subject: subject, limit: limit, run: run}
}

// Wake schedules a call of run, and never blocks. Calls that come before run begins count as one.
func (t *Task) Wake() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.wake == nil {
		t.wake = make(chan struct{}, 1)
		defer t.limit.start(t)
	}
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

func (t *Task) serve() {
	first := true
	for range t.wake {
		t.group.setBusy(t, true)
		t.beginTurn()
		if first {
			first = false
			t.limit.started()
		}
		stay := t.run()
		t.endTurn()
		t.group.setBusy(t, false)
		if !stay && t.retire() {
			return
		}
	}
}

func (t *Task) retire() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.wake) == 0 {
		t.wake = nil
	}
	return t.wake == nil
}

// WakeAt sets the task's one timer. The zero time stops it.
func (t *Task) WakeAt(at time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case at.IsZero() && t.timer != nil:
		t.timer.Stop()
	case at.IsZero():
	case t.timer == nil:
		t.timer = time.AfterFunc(time.Until(at), t.Wake)
	default:
		t.timer.Reset(time.Until(at))
	}
}

// Progress tells the group that a long run is not stalled, and lets a waiting task have
// a turn. Only run may call it, with no mutex held.
func (t *Task) Progress() {
	if len(t.limit.turns) < maxRunning { // nobody waits
		t.ProgressInTurn()
		return
	}
	t.endTurn()
	t.beginTurn()
}

// ProgressInTurn is like Progress, but keeps the turn.
func (t *Task) ProgressInTurn() {
	t.limit.steps.Add(1)
	t.steps.Add(1)
}

// Expect makes the group wait for the task to reach these stages.
func (t *Task) Expect(stages Stage) { t.group.change(t, func() { t.pending |= stages }) }

// Reach tells the group that the task has reached these stages.
func (t *Task) Reach(stages Stage) {
	t.group.change(t, func() {
		t.group.resume(t)
		t.pending &^= stages
	})
}
