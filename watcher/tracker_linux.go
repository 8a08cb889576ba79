//go:build linux && !android

package watcher

import (
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/watcher/process"
)

// The pause between checks of an exiting process is a quarter of the time that its
// exit has taken so far, within these bounds.
const (
	shortestPause = 50 * time.Microsecond
	longestPause  = time.Second
)

// exitTracker turns a feed into a back end: it keeps the watched identities, and
// confirms each notice in /proc. It holds no descriptor for a process, and runs no
// timer unless a process is exiting or hidden from us.
type exitTracker struct {
	name    string
	feed    feed
	early   bool // report a last thread's notice without checking /proc
	exits   chan<- process.Exit
	wake    chan struct{}
	done    chan struct{}
	running sync.WaitGroup

	mu      sync.Mutex
	serial  uint64
	tracked map[int][]*trackedProcess     // by pid; nil once closed
	due     map[*trackedProcess]time.Time // the next check, for those that need one
}

type trackedProcess struct {
	id                process.Identity
	serial            uint64
	hidden            bool      // at the time of Watch
	since             time.Time // when the current series of checks began
	mayHaveExited     bool      // there was a notice for its pid, or one may have been lost
	lastThreadExiting bool      // the feed reported that its last thread is exiting
	status            process.Status
}

// newExitTracker takes ownership of a feed that has passed selfTest.
func newExitTracker(name string, f feed, early bool, exits chan<- process.Exit) (process.Backend, error) {
	conn, err := f.ready().SyscallConn()
	if err != nil {
		f.Close()
		return nil, err
	}
	t := &exitTracker{
		name: name, feed: f, early: early, exits: exits,
		wake: make(chan struct{}, 1), done: make(chan struct{}),
		tracked: map[int][]*trackedProcess{}, due: map[*trackedProcess]time.Time{},
	}
	t.running.Go(func() { _ = conn.Read(t.readNotices) }) // until Close
	t.running.Go(t.checkLoop)
	return t, nil
}

func (t *exitTracker) Watch(id process.Identity) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tracked == nil {
		return os.ErrClosed
	}
	if t.find(id) != nil {
		return nil
	}
	t.serial++
	if err := t.feed.add(id.PID, t.serial); err != nil {
		return err
	}
	// Inspect after adding: if the process still has its pid now, a notice with this
	// serial or a later one cannot be about an earlier process.
	info := process.Inspect(id.PID)
	p := &trackedProcess{id: id, serial: t.serial, hidden: info.State == process.Hidden}
	t.tracked[id.PID] = append(t.tracked[id.PID], p)
	if info.Outlives(id) {
		t.forget(p)
		return process.ErrGone
	}
	if p.hidden || process.Exiting(id.PID) { // its notice may have been sent before the add
		t.schedule(p)
		t.wakeCheckLoop()
	}
	return nil
}

func (t *exitTracker) Unwatch(id process.Identity) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.find(id); p != nil {
		t.forget(p)
	}
}

func (t *exitTracker) Close() error {
	t.mu.Lock()
	closed := t.tracked == nil
	t.tracked, t.due = nil, nil
	t.mu.Unlock()
	if closed {
		return nil
	}
	close(t.done)
	_ = t.feed.ready().SetReadDeadline(time.Unix(1, 0)) // ends readNotices, which must not outlive the feed
	t.running.Wait()
	return t.feed.Close()
}

func (t *exitTracker) find(id process.Identity) *trackedProcess {
	for _, p := range t.tracked[id.PID] {
		if p.id == id {
			return p
		}
	}
	return nil
}

func (t *exitTracker) forget(p *trackedProcess) {
	pid := p.id.PID
	delete(t.due, p)
	t.tracked[pid] = slices.DeleteFunc(t.tracked[pid], func(other *trackedProcess) bool { return other == p })
	if len(t.tracked[pid]) == 0 {
		delete(t.tracked, pid)
		t.feed.remove(pid)
	}
}

// schedule makes a check due now.
func (t *exitTracker) schedule(p *trackedProcess) {
	p.since = time.Now()
	t.due[p] = p.since
}

func (t *exitTracker) wakeCheckLoop() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// readNotices handles every waiting notice. It returns false so that RawConn.Read
// waits for more.
func (t *exitTracker) readNotices(uintptr) bool {
	if lost, err := t.feed.drain(t.handleNotice); lost || err != nil {
		t.recheckAll()
	}
	if _, more := t.runDueChecks(); more {
		t.wakeCheckLoop()
	}
	return false
}

func (t *exitTracker) handleNotice(n notice) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.tracked[n.pid] {
		if p.lastThreadExiting || n.serial != 0 && n.serial < p.serial { // a lower serial predates this Watch
			continue
		}
		p.mayHaveExited, p.lastThreadExiting, p.status = true, n.serial != 0, n.status
		t.schedule(p)
	}
}

func (t *exitTracker) recheckAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, tracked := range t.tracked {
		for _, p := range tracked {
			if !p.lastThreadExiting { // the status that we have may be only one thread's
				p.mayHaveExited, p.status = true, process.Status{}
				t.schedule(p)
			}
		}
	}
}

// checkLoop runs the checks that were postponed.
func (t *exitTracker) checkLoop() {
	var timer <-chan time.Time
	for {
		select {
		case <-t.wake:
		case <-timer:
		case <-t.done:
			return
		}
		timer = nil
		switch pause, more := t.runDueChecks(); {
		case !more:
		case pause < time.Millisecond: // an idle Go runtime would round a timer up to a millisecond
			sleep := unix.NsecToTimespec(int64(max(pause, 0)))
			_ = unix.Nanosleep(&sleep, nil)
			t.wakeCheckLoop()
		default:
			timer = time.After(pause)
		}
	}
}

// runDueChecks reports the exits that the due checks find, and returns the time
// until the next check, if there is one.
func (t *exitTracker) runDueChecks() (pause time.Duration, more bool) {
	t.mu.Lock()
	waiting := slices.Collect(maps.Keys(t.due))
	t.mu.Unlock()
	for _, p := range waiting {
		if exit, ok := t.check(p); ok {
			select {
			case t.exits <- exit:
			case <-t.done:
				return 0, false
			}
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	pause = longestPause
	for _, at := range t.due {
		pause = min(pause, time.Until(at))
	}
	return pause, len(t.due) > 0
}

// check returns the process's Exit, if a check is due and finds that it has ended or
// can no longer be followed.
func (t *exitTracker) check(p *trackedProcess) (process.Exit, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if at, ok := t.due[p]; !ok || at.After(now) {
		return process.Exit{}, false
	}
	if p.lastThreadExiting && t.early {
		return t.report(p, now, false), true
	}
	info := process.Inspect(p.id.PID)
	hidden, known := info.State == process.Hidden, p.id.Start != 0
	switch {
	case info.Outlives(p.id):
		if !p.lastThreadExiting && info.Identity == p.id && info.Status.Known {
			p.status = info.Status
		}
		return t.report(p, now, false), true
	case hidden && p.mayHaveExited:
		return t.report(p, now, true), true
	case hidden, p.lastThreadExiting && known, process.Exiting(p.id.PID): // a hidden process may be a zombie already
		t.due[p] = now.Add(min(max(now.Sub(p.since)/4, shortestPause), longestPause))
	case !known && (p.mayHaveExited || p.hidden): // the pid may have been reused
		return t.report(p, now, true), true
	default: // another thread is running, and its exit will send a notice
		p.mayHaveExited, p.status = false, process.Status{}
		delete(t.due, p)
	}
	return process.Exit{}, false
}

func (t *exitTracker) report(p *trackedProcess, at time.Time, unsure bool) process.Exit {
	t.forget(p)
	exit := process.Exit{Identity: p.id, Backend: t.name, At: at, Unsure: unsure}
	if !unsure {
		status := p.status
		exit.Status = func() process.Status { return status }
	}
	return exit
}
