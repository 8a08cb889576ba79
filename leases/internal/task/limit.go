package task

import (
	"sync"
	"sync/atomic"
)

// maxRunning bounds our threads: each task that waits in a system call occupies one, and threads
// count against a limit on processes. It also keeps a slow filesystem's queue short.
const maxRunning = 8

// Limit lets a few of its tasks run at once, and has the others take turns. Tasks
// share one if they are likely to hang together.
type Limit struct {
	turns chan struct{}
	steps atomic.Uint32 // of all its tasks

	mu        sync.Mutex
	starting  int     // goroutines that have yet to get their first turn
	unstarted []*Task // they wait for a goroutine
}

// NewLimit returns a Limit with no task.
func NewLimit() *Limit { return &Limit{turns: make(chan struct{}, maxRunning)} }

// maxStarting bounds the goroutines that wait for their first turn. A glob can have
// thousands of tasks, and Go never frees all the memory of a goroutine.
const maxStarting = 64

func (l *Limit) start(t *Task) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unstarted = append(l.unstarted, t)
	l.startUpTo(maxStarting)
}

func (l *Limit) started() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.starting--
	l.startUpTo(maxStarting)
}

// startAll gives every waiting task a goroutine. It is called when the running tasks may
// hang, since the group can see that a task is stalled only once it has a goroutine.
func (l *Limit) startAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.startUpTo(l.starting + len(l.unstarted))
}

func (l *Limit) startUpTo(most int) {
	for ; l.starting < most && len(l.unstarted) > 0; l.starting++ {
		go l.unstarted[0].serve()
		l.unstarted = l.unstarted[1:]
	}
	if len(l.unstarted) == 0 {
		l.unstarted = nil
	}
}

func (t *Task) beginTurn() {
	t.limit.turns <- struct{}{}
	t.hasTurn.Store(true)
	t.ProgressInTurn()
}

func (t *Task) endTurn() {
	t.hasTurn.Store(false)
	<-t.limit.turns
}

// progress returns a counter that changes whenever the task takes a step. A task that waits for
// its turn uses the Limit's counter, so it stalls only if all running tasks do.
func (t *Task) progress() uint32 {
	if t.hasTurn.Load() {
		return t.steps.Load()
	}
	return t.limit.steps.Load()
}
