package worker

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/notify"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/watcher/process"
)

// Mailbox is how other goroutines reach a worker. It never blocks them, and stays
// small while the worker hangs: like messages count once.
type Mailbox struct {
	wake   func()
	active atomic.Bool // since the last WasActive, it has had mail other than List
	mu     sync.Mutex
	mail   atomic.Pointer[mail] // or nil; changed only under mu
}

type mail struct {
	exits         []process.Exit
	names         map[string]bool // false if the entry has gone
	tombstones    []string        // that were written to
	newTombstones []string        // that other processes have made
	written       []job
	search        Search
	folder        Folder // takes the place of the last
	change        store.Change
	pass          lifecycle.InputKind
	list, room    bool
	halt          bool
}

// maxNames is how many changed names are kept before a listing is the cheaper way.
const maxNames = 1 << 14

func (m *Mailbox) send(edit func(*mail)) {
	m.active.Store(true)
	m.deliver(edit)
}

func (m *Mailbox) deliver(edit func(*mail)) {
	m.mu.Lock()
	if m.mail.Load() == nil {
		m.mail.Store(new(mail))
	}
	edit(m.mail.Load())
	m.mu.Unlock()
	m.wake()
}

// Exited implements Listener.
func (m *Mailbox) Exited(exit process.Exit) {
	m.send(func(l *mail) { l.exits = append(l.exits, exit) })
}

// discardExit follows an Unpin. An exit that has yet to be read is that of the old
// pin, and would be taken for that of the next.
func (m *Mailbox) discardExit(id process.Identity) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.mail.Load(); l != nil {
		l.exits = slices.DeleteFunc(l.exits, func(exit process.Exit) bool { return exit.Identity == id })
	}
}

// List looks for records and tombstones that came or went with no event.
func (m *Mailbox) List() { m.deliver(func(l *mail) { l.list = true }) }

// Recheck begins a new pass, which judges every record again.
func (m *Mailbox) Recheck() { m.send(func(l *mail) { l.pass = lifecycle.Recheck }) }

// Reconfigure is Recheck for the same folder under other sources.
func (m *Mailbox) Reconfigure(f Folder) {
	m.send(func(l *mail) { l.folder, l.pass = f, lifecycle.Recheck })
}

// Halt has the worker forget its records, and only finish with its tombstones.
func (m *Mailbox) Halt() { m.send(func(l *mail) { l.halt = true }) }

// hasRequest reports whether a Recheck or a Halt has yet to be read.
func (m *Mailbox) hasRequest() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.mail.Load()
	return l != nil && (l.pass != 0 || l.halt)
}

func (m *Mailbox) changed(name string, present bool) {
	m.send(func(l *mail) {
		if len(l.names) < maxNames {
			put(&l.names, name, present)
		} else {
			l.change = store.Everything
		}
	})
}

func (m *Mailbox) folderChanged(change store.Change, e notify.Event) {
	switch change {
	case store.OneRecord:
		m.changed(e.Name, !e.Gone)
	case store.OneTombstone:
		m.send(func(l *mail) {
			if len(l.tombstones) < maxNames {
				l.tombstones = append(l.tombstones, e.Name)
			}
		})
	case store.NewTombstone:
		m.send(func(l *mail) {
			if len(l.newTombstones) < maxNames && !e.Gone { // the safety pass finds the rest
				l.newTombstones = append(l.newTombstones, e.Name)
			}
		})
	default:
		m.send(func(l *mail) { l.change = max(l.change, change) })
	}
}

func (m *Mailbox) written(r *record, ok bool) {
	j := job{record: r, input: lifecycle.Written}
	if !ok {
		j.input = lifecycle.NoRoom
	}
	m.send(func(l *mail) { l.written = append(l.written, j) })
}

func (m *Mailbox) searched(s Search) { m.send(func(l *mail) { l.search = s }) }
func (m *Mailbox) hasRoom()          { m.send(func(l *mail) { l.room = true }) }

// A database is read once for a burst of writes, and again after the sync that
// makes a commit show, which raises no event.
const (
	burstTime = 50 * time.Millisecond
	syncTime  = time.Second
)

// readMail turns the mail into jobs.
func (w *Worker) readMail() {
	if w.mail.Load() == nil {
		return
	}
	w.mu.Lock()
	m := w.mail.Swap(nil)
	w.mu.Unlock()

	if m.halt {
		w.halt()
	}
	for _, j := range m.written {
		w.backlog.sinkFailed = w.backlog.sinkFailed || j.input == lifecycle.NoRoom
		w.enqueue(j.record, j.input)
	}
	for _, file := range m.tombstones {
		if r := w.tombstones[file]; r != nil {
			w.urgent = append(w.urgent, job{record: r, input: lifecycle.Changed})
		}
	}
	if m.search != nil {
		w.queueEvidence(m.search)
	}
	if w.halted {
		return
	}
	if m.folder != nil {
		w.replaceFolder(m.folder)
	}
	if m.pass != 0 {
		w.beginPass(m.pass)
	}
	if m.names != nil {
		w.namesChanged(m.names)
	}
	for _, file := range m.newTombstones {
		w.listTombstone(file)
	}
	for _, exit := range m.exits {
		w.queueExit(exit)
	}
	if m.room {
		w.backlog.resume(w)
	}
	switch {
	case m.change == store.CommitUnderway:
		w.listAt(w.now.Add(burstTime), lifecycle.Changed)
		w.listing.again = w.now.Add(syncTime)
	case m.change != store.Nothing:
		w.listing.unwatch() // the watch may have ended
		w.listAt(w.now, lifecycle.Changed)
	case m.list && !w.namesUnchanged():
		w.listAt(w.now, 0)
	}
}

func (w *Worker) namesChanged(present map[string]bool) {
	for _, name := range slices.Sorted(maps.Keys(present)) { // in order, so that a simulation repeats
		if present[name] || w.records[name] != nil {
			w.nameChanged(name)
		}
	}
}

func (w *Worker) nameChanged(name string) {
	if !w.halted {
		r := w.named(name)
		r.arrived = w.listing.done
		w.enqueue(r, lifecycle.Changed)
	}
}
