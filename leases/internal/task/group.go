package task

import (
	"slices"
	"sync"
	"time"
)

// Stage is a point that the reaper waits for every task to reach.
type Stage uint8

// The stages.
const (
	Located  Stage = 1 << iota // a path has been followed to its folders
	Judged                     // each record of a pass has a verdict, and its owners are watched
	Settled                    // no short wait is left either, such as for a grace period or a guard
	Finished                   // a stopping task has nothing left to do

	stages = iota
)

// A task is stalled once it has made no progress for stallChecks checks in a row. We count
// checks, not time, so that suspending our whole process does not look like a stall.
const (
	checkPeriod = time.Second
	stallChecks = 3
)

// Group keeps track of a reaper's tasks. It sets a timer only while one is busy.
type Group struct {
	onStall func(Subject)
	changed chan struct{}

	mu               sync.Mutex
	busy             map[*Task]bool
	remaining        [stages]int // for each stage, how many tasks we still wait for
	timer            *time.Timer
	checking, closed bool
}

// NewGroup returns a group that calls onStall once for each stall of a path.
func NewGroup(onStall func(Subject)) *Group {
	g := &Group{onStall: onStall, changed: make(chan struct{}, 1), busy: map[*Task]bool{}}
	g.timer = time.AfterFunc(checkPeriod, g.check)
	g.timer.Stop()
	return g
}

// Changed returns a channel that receives when a stage may have been reached.
func (g *Group) Changed() <-chan struct{} { return g.changed }

// Reached reports whether every task that is not stalled has reached the stages.
func (g *Group) Reached(stages Stage) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i, remaining := range g.remaining {
		if stages&(1<<i) != 0 && remaining > 0 {
			return false
		}
	}
	return true
}

// Stalled returns the paths of the tasks that hang, in order.
func (g *Group) Stalled() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.stalledPaths()
}

func (g *Group) stalledPaths() (paths []string) {
	for t := range g.busy {
		if t.hangs() {
			paths = append(paths, t.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (t *Task) stalled() bool { return t.silent >= stallChecks }

// hangs reports whether the task is stalled in its own work, not just waiting for its turn.
func (t *Task) hangs() bool { return t.stalled() && t.hasTurn.Load() }

func (g *Group) change(t *Task, edit func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.recount(t, edit)
}

// recount runs edit on a task, and updates remaining to match. It signals changed if
// that ends the wait for a stage.
func (g *Group) recount(t *Task, edit func()) {
	counted := func() Stage {
		if t.stalled() && !t.awaited {
			return 0
		}
		return t.pending
	}
	before, wasPending := counted(), t.pending
	edit()
	after := counted()
	for i := range g.remaining {
		g.remaining[i] += int(after>>i&1) - int(before>>i&1)
		if (before|wasPending)&^after>>i&1 == 1 && g.remaining[i] == 0 {
			select {
			case g.changed <- struct{}{}:
			default:
			}
		}
	}
}

// resume is called when a task reaches a stage. If the task was stalled, other stalled
// tasks may be on the same filesystem and about to recover too, so the group waits for
// them again until the next check.
func (g *Group) resume(t *Task) {
	if !t.stalled() {
		return
	}
	for other := range g.busy {
		if other != t && other.stalled() {
			g.recount(other, func() { other.awaited = true })
		}
	}
}

func (g *Group) setBusy(t *Task, busy bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !busy {
		delete(g.busy, t)
		g.recount(t, func() { t.silent = 0 })
		return
	}
	t.checked = t.progress() - 1
	g.busy[t] = true
	if !g.checking {
		g.checking = true
		g.timer.Reset(checkPeriod)
	}
}

func (g *Group) check() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	known := g.stalledPaths()
	for t := range g.busy {
		g.recount(t, func() {
			t.awaited = false
			if steps := t.progress(); steps != t.checked {
				t.checked, t.silent = steps, 0
			} else {
				t.silent++
				t.limit.startAll()
			}
		})
	}
	// Under the lock, so that the report comes before any stage counts as reached.
	for t := range g.busy {
		if t.hangs() && !slices.Contains(known, t.Path) {
			known = append(known, t.Path)
			g.onStall(t.Subject)
		}
	}
	g.checking = len(g.busy) > 0
	if g.checking {
		g.timer.Reset(checkPeriod)
	}
}

// Close stops the checks for good.
func (g *Group) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.timer.Stop()
	g.closed = true
}
