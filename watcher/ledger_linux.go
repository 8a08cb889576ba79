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

// The pause between looks at a process that is on its way out is a quarter of
// the time that it has taken so far, within these bounds.
const (
	shortestPause = 50 * time.Microsecond
	longestPause  = time.Second
)

// ledger makes a back end of a feed: it keeps the watched identities, and
// confirms in /proc what the feed says of their pids. It holds no descriptor for
// a process, and keeps no timer unless one is exiting or hidden from us.
type ledger struct {
	name    string
	feed    feed
	early   bool // trust a notice of the last thread without a look
	exits   chan<- process.Exit
	wake    chan struct{}
	done    chan struct{}
	running sync.WaitGroup

	mu      sync.Mutex
	serial  uint64
	entries map[int][]*entry     // by pid; nil once closed
	due     map[*entry]time.Time // the next look, for those that need one
}

type entry struct {
	id      process.Identity
	serial  uint64
	hidden  bool      // when it was watched
	since   time.Time // of the first of the present run of looks
	doubted bool      // there was a notice for its pid, or one may have been lost
	ended   bool      // its last thread has begun to exit
	status  process.Status
}

// newLedger takes over a feed that has been proved.
func newLedger(name string, f feed, early bool, exits chan<- process.Exit) (process.Backend, error) {
	conn, err := f.ready().SyscallConn()
	if err != nil {
		f.Close()
		return nil, err
	}
	l := &ledger{
		name: name, feed: f, early: early, exits: exits,
		wake: make(chan struct{}, 1), done: make(chan struct{}),
		entries: map[int][]*entry{}, due: map[*entry]time.Time{},
	}
	l.running.Go(func() { _ = conn.Read(l.listen) }) // until Close
	l.running.Go(l.retry)
	return l, nil
}

func (l *ledger) Watch(id process.Identity) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries == nil {
		return os.ErrClosed
	}
	if l.find(id) != nil {
		return nil
	}
	l.serial++
	if err := l.feed.add(id.PID, l.serial); err != nil {
		return err
	}
	// If the process still has its pid, a notice with this serial or a later
	// one cannot be an earlier process's.
	info := process.Inspect(id.PID)
	e := &entry{id: id, serial: l.serial, hidden: info.State == process.Hidden}
	l.entries[id.PID] = append(l.entries[id.PID], e)
	if info.Outlives(id) {
		l.forget(e)
		return process.ErrGone
	}
	if e.hidden || process.Exiting(id.PID) { // its notice may have come and gone
		l.schedule(e)
		l.rouse()
	}
	return nil
}

func (l *ledger) Unwatch(id process.Identity) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.find(id); e != nil {
		l.forget(e)
	}
}

func (l *ledger) Close() error {
	l.mu.Lock()
	closed := l.entries == nil
	l.entries, l.due = nil, nil
	l.mu.Unlock()
	if closed {
		return nil
	}
	close(l.done)
	_ = l.feed.ready().SetReadDeadline(time.Unix(1, 0)) // ends listen, which must not outlive the feed
	l.running.Wait()
	return l.feed.Close()
}

func (l *ledger) find(id process.Identity) *entry {
	for _, e := range l.entries[id.PID] {
		if e.id == id {
			return e
		}
	}
	return nil
}

func (l *ledger) forget(e *entry) {
	pid := e.id.PID
	delete(l.due, e)
	l.entries[pid] = slices.DeleteFunc(l.entries[pid], func(other *entry) bool { return other == e })
	if len(l.entries[pid]) == 0 {
		delete(l.entries, pid)
		l.feed.remove(pid)
	}
}

// schedule asks for a look at once.
func (l *ledger) schedule(e *entry) {
	e.since = time.Now()
	l.due[e] = e.since
}

func (l *ledger) rouse() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// listen acts on every waiting notice. It returns false to wait for more.
func (l *ledger) listen(uintptr) bool {
	if lost, err := l.feed.drain(l.hear); lost || err != nil {
		l.doubtAll()
	}
	if _, more := l.settle(); more {
		l.rouse()
	}
	return false
}

func (l *ledger) hear(n notice) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries[n.pid] {
		if e.ended || n.serial != 0 && n.serial < e.serial { // the latter is older than the Watch
			continue
		}
		e.doubted, e.ended, e.status = true, n.serial != 0, n.status
		l.schedule(e)
	}
}

func (l *ledger) doubtAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, entries := range l.entries {
		for _, e := range entries {
			if !e.ended { // any status that we have may be that of a thread alone
				e.doubted, e.status = true, process.Status{}
				l.schedule(e)
			}
		}
	}
}

// retry takes the looks that were put off.
func (l *ledger) retry() {
	var timer <-chan time.Time
	for {
		select {
		case <-l.wake:
		case <-timer:
		case <-l.done:
			return
		}
		timer = nil
		switch pause, more := l.settle(); {
		case !more:
		case pause < time.Millisecond: // an idle Go runtime would round it up
			nap := unix.NsecToTimespec(int64(max(pause, 0)))
			_ = unix.Nanosleep(&nap, nil)
			l.rouse()
		default:
			timer = time.After(pause)
		}
	}
}

// settle takes the looks that are due, and says when the next one is.
func (l *ledger) settle() (pause time.Duration, more bool) {
	l.mu.Lock()
	waiting := slices.Collect(maps.Keys(l.due))
	l.mu.Unlock()
	for _, e := range waiting {
		if exit, ok := l.look(e); ok {
			select {
			case l.exits <- exit:
			case <-l.done:
				return 0, false
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	pause = longestPause
	for _, at := range l.due {
		pause = min(pause, time.Until(at))
	}
	return pause, len(l.due) > 0
}

// look returns the entry's Exit if a look is due and finds one.
func (l *ledger) look(e *entry) (process.Exit, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if at, ok := l.due[e]; !ok || at.After(now) {
		return process.Exit{}, false
	}
	if e.ended && l.early {
		return l.report(e, now, false), true
	}
	info := process.Inspect(e.id.PID)
	hidden, known := info.State == process.Hidden, e.id.Start != 0
	switch {
	case info.Outlives(e.id):
		if !e.ended && info.Identity == e.id && info.Status.Known {
			e.status = info.Status
		}
		return l.report(e, now, false), true
	case hidden && e.doubted:
		return l.report(e, now, true), true
	case hidden, e.ended && known, process.Exiting(e.id.PID): // a hidden process may be a zombie already
		l.due[e] = now.Add(min(max(now.Sub(e.since)/4, shortestPause), longestPause))
	case !known && (e.doubted || e.hidden): // the pid may have changed hands
		return l.report(e, now, true), true
	default: // a thread lives on, and will give notice in its turn
		e.doubted, e.status = false, process.Status{}
		delete(l.due, e)
	}
	return process.Exit{}, false
}

func (l *ledger) report(e *entry, at time.Time, unsure bool) process.Exit {
	l.forget(e)
	exit := process.Exit{Identity: e.id, Backend: l.name, At: at, Unsure: unsure}
	if status := e.status; !unsure {
		exit.Status = func() process.Status { return status }
	}
	return exit
}
