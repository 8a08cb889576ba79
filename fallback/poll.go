// Package fallback detects exits by inspecting each watched process in turn. It
// needs no kernel notification, so it works where no other back end does, and it is
// the default on Termux.
package fallback

import (
	"maps"
	"sync"
	"time"

	"github.com/leasereap/leasereap/watcher/process"
)

// New returns a back end that polls once in each interval, and runs no timer while
// it has nothing to watch.
func New(exits chan<- process.Exit, interval time.Duration) process.Backend {
	p := &poller{
		exits: exits, interval: interval,
		watched: map[process.Identity]snapshot{},
		wake:    make(chan struct{}, 1), done: make(chan struct{}),
	}
	p.running.Go(p.run)
	return p
}

type poller struct {
	exits    chan<- process.Exit
	interval time.Duration
	wake     chan struct{}
	done     chan struct{}
	stop     sync.Once
	running  sync.WaitGroup

	mu      sync.Mutex
	watched map[process.Identity]snapshot
}

// snapshot records whether a process was hidden from us, and whether it was another
// user's. Polling holds no reference to a process, so a change in these is the only sign
// that a hidden pid has been reused.
type snapshot struct{ hidden, foreign bool }

func snapshotOf(i process.Info) snapshot { return snapshot{i.State == process.Hidden, i.Foreign} }

func (p *poller) Watch(id process.Identity) error {
	info := process.Inspect(id.PID)
	if info.Outlives(id) {
		return process.ErrGone
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, ok := p.watched[id]; !ok {
		hidden := id.Start == 0 // as the caller saw it, which may be out of date
		p.watched[id] = snapshot{hidden, hidden && info.Foreign}
	}
	select {
	case p.wake <- struct{}{}:
	default:
	}
	return nil
}

func (p *poller) Unwatch(id process.Identity) { p.forget(id) }

func (p *poller) forget(id process.Identity) (watched bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, watched = p.watched[id]
	delete(p.watched, id)
	return watched
}

func (p *poller) Close() error {
	p.stop.Do(func() { close(p.done) })
	p.running.Wait()
	return nil
}

func (p *poller) run() {
	for {
		select {
		case <-p.wake:
		case <-p.done:
			return
		}
		for more := true; more; {
			select {
			case <-time.After(p.interval):
				more = p.checkAll()
			case <-p.done:
				return
			}
		}
	}
}

// checkAll inspects every watched process, and reports whether there was any.
func (p *poller) checkAll() bool {
	p.mu.Lock()
	watched := maps.Clone(p.watched)
	p.mu.Unlock()
	for id, before := range watched {
		info := process.Inspect(id.PID)
		gone := info.Outlives(id)
		if !gone && snapshotOf(info) == before || !p.forget(id) {
			continue
		}
		exit := process.Exit{Identity: id, Backend: "poll", At: time.Now(), Unsure: !gone}
		if info.Identity == id {
			exit.Status = func() process.Status { return info.Status }
		}
		select {
		case p.exits <- exit:
		case <-p.done:
			return false
		}
	}
	return len(watched) > 0
}
