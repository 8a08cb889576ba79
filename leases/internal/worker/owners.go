package worker

import (
	"errors"
	"slices"
	"sync"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/evidence"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/watcher"
	"github.com/leasereap/leasereap/watcher/process"
)

// Listener hears of the exits of the processes that it has pinned. It must not block.
type Listener interface{ Exited(process.Exit) }

// Search completes partial facts with the processes in containers.
type Search interface {
	Add(*leases.Facts, leases.Record, lifecycle.History)
}

// Owners is the workers' view of processes. It shares one watcher among them, routes each
// exit to those that pinned the process, and lets one pass over /proc serve every worker that
// is looking for owners in containers. It is safe for concurrent use.
type Owners struct {
	watcher watcher.Watcher
	done    chan struct{}
	running sync.WaitGroup

	mu   sync.Mutex
	pins map[process.Identity]sharedPin

	searchMu  sync.Mutex
	searchers []func(Search) // they wait for the next scan to begin
	scanning  bool
}

type sharedPin struct {
	listeners []Listener
	// An exited process stays watched until its listeners have read its status.
	exited bool
}

// NewOwners starts routing the exits of w, which is nil if nothing will be pinned.
func NewOwners(w watcher.Watcher) *Owners {
	o := &Owners{watcher: w, done: make(chan struct{}), pins: map[process.Identity]sharedPin{}}
	if w != nil {
		o.running.Go(o.route)
	}
	return o
}

func (o *Owners) route() {
	for exits := o.watcher.Exits(); ; {
		select {
		case exit := <-exits:
			o.deliver(exit)
		case <-o.done:
			return
		}
	}
}

func (o *Owners) deliver(exit process.Exit) {
	o.mu.Lock()
	defer o.mu.Unlock()
	p, pinned := o.pins[exit.Identity]
	if !pinned {
		return
	}
	for _, l := range p.listeners {
		l.Exited(exit)
	}
	p.exited = true
	if exit.Unsure { // it may be alive, and pinned again
		delete(o.pins, exit.Identity)
		o.watcher.Unwatch(exit.Identity)
	} else {
		o.pins[exit.Identity] = p
	}
}

var errNotYet = errors.New("a hidden process with that pid has just exited")

// Pin returns process.ErrGone if the process has exited already. After nil, the
// listener gets one Exited. Unpin is due after that too, unless it is Unsure.
func (o *Owners) Pin(id process.Identity, l Listener) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	p, pinned := o.pins[id]
	switch {
	case p.exited && id.Start == 0:
		return errNotYet
	case p.exited:
		return process.ErrGone
	case !pinned:
		if err := o.watcher.Watch(id); err != nil {
			return err
		}
	}
	o.pins[id] = sharedPin{listeners: append(p.listeners, l)}
	return nil
}

// Confirm is Pin for an identity that only a record has told us of. It saves the
// look at the process that comes before a Pin. False proves nothing.
func (o *Owners) Confirm(id process.Identity, l Listener) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, pinned := o.pins[id]; pinned || !o.watcher.Confirm(id) {
		return false
	}
	o.pins[id] = sharedPin{listeners: []Listener{l}}
	return true
}

// Unpin undoes Pin.
func (o *Owners) Unpin(id process.Identity, l Listener) {
	o.mu.Lock()
	defer o.mu.Unlock()
	p, pinned := o.pins[id]
	p.listeners = slices.DeleteFunc(p.listeners, func(other Listener) bool { return other == l })
	if len(p.listeners) > 0 {
		o.pins[id] = p
	} else if pinned {
		delete(o.pins, id)
		o.watcher.Unwatch(id)
	}
}

// Account looks at whatever has the pid. A Pin that follows proves that it was the owner.
func (*Owners) Account(pid int) process.Account { return process.AccountOf(pid) }

// AccountIfRunning is Account for a process that is pinned already.
func (*Owners) AccountIfRunning(id process.Identity) (process.Account, bool) {
	account := process.AccountOf(id.PID)
	return account, process.Inspect(id.PID).Identity == id
}

// Gather looks at whatever has the record's pids.
func (*Owners) Gather(r leases.Record, survey leases.Facts, h lifecycle.History) leases.Facts {
	return evidence.Gather(r, survey, h)
}

// Search calls found, on another goroutine, with a scan that began after this call.
func (o *Owners) Search(found func(Search)) {
	o.searchMu.Lock()
	defer o.searchMu.Unlock()
	o.searchers = append(o.searchers, found)
	if !o.scanning {
		o.scanning = true
		go o.scan()
	}
}

func (o *Owners) scan() {
	for {
		o.searchMu.Lock()
		searchers := o.searchers
		o.searchers, o.scanning = nil, len(searchers) > 0
		o.searchMu.Unlock()
		if len(searchers) == 0 {
			return
		}
		scan := evidence.ScanContainers()
		for _, found := range searchers {
			found(scan)
		}
	}
}

// Close closes the watcher.
func (o *Owners) Close() {
	close(o.done)
	o.running.Wait()
	if o.watcher != nil {
		o.watcher.Close()
	}
}
