// Package worker serves one folder. It owns the folder's records, passes what
// happens to them through package lifecycle, and runs the actions that come out.
//
// A Worker does one small thing at each Step, and reaches the outside only through
// the interfaces below. Start gives it a goroutine; the simulation calls Step itself.
package worker

import (
	"iter"
	"sync/atomic"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/delivery"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/notify"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/internal/task"
	"github.com/leasereap/leasereap/watcher/process"
)

// Folder is implemented by *source.Folder.
type Folder interface {
	Describe() (path, source string)
	Open() error
	EndPass()
	Close()
	MayStayOpen() bool
	Use() (done func())
	Leave(recordsStay bool)
	Site(arrived bool) *leases.Site
	Survey(*store.Entry, leases.Site, leases.Lock) leases.Facts
	WriteNote(*store.Entry, []process.Identity)
	DeleteNote(name string)
	Claim(*store.Entry) (release func(recordStays bool))
	List() iter.Seq2[store.Listed, error]
	Read(name string) (store.Entry, *source.Terms, error)
	Recover(file string) (store.Tombstone, *source.Terms, error)
	Watch(changed func(store.Change, notify.Event)) (cancel func(), complete bool)
	WatchInside(name string, changed func()) (cancel func(), complete bool)
	Poll() store.Change
}

// Processes is implemented by *Owners.
type Processes interface {
	Gather(r leases.Record, survey leases.Facts, h lifecycle.History) leases.Facts
	Search(found func(Search))
	Account(pid int) process.Account
	AccountIfRunning(process.Identity) (process.Account, bool)
	Pin(process.Identity, Listener) error
	Confirm(process.Identity, Listener) bool
	Unpin(process.Identity, Listener)
}

// Outbox is implemented by *delivery.Delivery.
type Outbox interface {
	Post(n delivery.Notice, done func(written bool)) bool
	OnRoom(func())
	FolderFailed(path, source string, err error)
}

// Shared is what all the workers of one reaper have in common.
type Shared struct {
	Processes Processes
	Outbox    Outbox
	// Once is for a sweep, which watches nothing.
	Once         bool
	PollInterval time.Duration
	// Began is when the watch began.
	Began time.Time
	// UseProject is called for each working folder that a record names, and done once that has gone.
	UseProject func(path string) (done func())
	// Trace, if not nil, sees each record after each input. It is for the simulation.
	Trace func(lifecycle.InputKind, *lifecycle.Record)
	// These count the records by their last verdict, and those that wait to be read.
	Alive, Dead, Unknown, Queued atomic.Int64
}

// Worker is for one goroutine. Only its Mailbox is safe for concurrent use.
type Worker struct {
	Mailbox
	shared  *Shared
	folder  Folder
	retired []Folder // under sources of before a reload; tombstones may still use them
	now     time.Time
	halted  bool
	dropped bool // since the last Leave, we have forgotten a record that may still be there

	endUse func() // of the folder, while it has records or tombstones

	lastAccount *process.Account

	records    map[string]*record // by name
	tombstones map[string]*record // by file
	abandoned  map[string]bool    // tombstones that a sweep could not clear
	pinned     map[process.Identity][]*record
	timers     timers

	// What is to be done, the most urgent first.
	current  *record
	actions  []lifecycle.Action // of current
	result   *lifecycle.Input   // of a capture that may have taken long, so it waits for the next step's time
	facts    *leases.Facts      // the last that were gathered, until they are reported or we rest
	urgent   []job              // exits
	queue    []job
	listing  listing
	searches searches
	accounts []*record // whose owners' accounts have yet to be read
	notes    []noteJob
	deletes  []*record

	statusWanted bool      // an event that comes later will tell of the exit being served
	lastCapture  time.Time // when a record was last taken from the folder

	pass    pass
	backlog backlog
}

// job is an input that waits for its turn.
type job struct {
	record *record
	input  lifecycle.InputKind
	exit   *process.Exit // with no record: every record has had this exit
}

// New returns a worker whose first steps list the folder. It calls wake, on any
// goroutine, when there is a new reason to call Step.
func New(shared *Shared, folder Folder, wake func()) *Worker {
	w := &Worker{Mailbox: Mailbox{wake: wake}, shared: shared, folder: folder}
	w.beginPass(lifecycle.Changed)
	return w
}

// How many tombstones, and how many notes, may wait before they go ahead of the queue.
const (
	deletesFirst = 1 << 10
	notesFirst   = 1 << 14
)

// Step does the most urgent thing, and returns false if there was none.
func (w *Worker) Step(now time.Time) bool {
	w.now = now
	if len(w.actions) > 0 {
		w.act(pop(&w.actions))
		return true
	}
	if result := w.result; result != nil {
		w.result = nil
		w.feed(w.current, *result)
		return true
	}
	if w.current != nil {
		w.endTurn(w.current)
	}
	w.readMail()
	switch {
	case len(w.urgent) > 0:
		w.begin(pop(&w.urgent))
	case w.timers.due(now):
		w.begin(job{record: w.timers.pop(), input: lifecycle.Timer})
	case len(w.deletes) > deletesFirst:
		w.deleteNext()
	case len(w.notes) > notesFirst && (w.shared.Once || w.Reached()&task.Judged != 0): // a start does not wait for notes
		w.noteNext()
	case w.searches.wanted(len(w.queue) == 0 && w.listing.next == nil):
		w.search()
	case len(w.queue) > 0:
		w.shared.Queued.Add(-1)
		w.begin(pop(&w.queue))
	case w.listing.next != nil:
		w.listSome()
	case w.listingDue():
		w.beginListing()
	case w.pollDue():
		w.poll()
	case len(w.accounts) > 0:
		w.readAccount()
	case len(w.notes) > 0:
		w.noteNext()
	case len(w.deletes) > 0:
		w.deleteNext()
	default:
		return false
	}
	return true
}

// Rest follows a Step that returned false. It returns when to call Step again, or
// zero, and whether an exit may come. A folder stays open only while that needs it.
func (w *Worker) Rest() (next time.Time, pinned bool) {
	w.facts = nil
	if len(w.tombstones) == 0 {
		for _, f := range w.retired {
			f.Close()
			f.Leave(w.dropped || len(w.records) > 0) // its successor may have failed to take the lock
		}
		w.retired = nil
	}
	if len(w.records) == 0 {
		w.folder.Leave(w.dropped)
		w.dropped = false
	}
	w.updateUse()
	w.folder.EndPass()
	if len(w.pinned)+len(w.tombstones)+w.timers.awaited == 0 || !w.folder.MayStayOpen() {
		w.folder.Close()
	}
	for _, at := range []time.Time{w.timers.next(), w.listing.due, w.listing.again, w.listing.pollAt} {
		if !at.IsZero() && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next, len(w.pinned) > 0
}

// updateUse tells the folder whether it has anything for us to serve.
func (w *Worker) updateUse() {
	switch inUse := len(w.records)+len(w.tombstones) > 0 || w.backlog.onDisk; {
	case inUse && w.endUse == nil:
		w.endUse = w.folder.Use()
	case !inUse && w.endUse != nil:
		w.endUse()
		w.endUse = nil
	}
}

// pop takes the first of a queue, and frees the memory of an empty one.
func pop[T any](queue *[]T) T {
	var zero T
	first := (*queue)[0]
	(*queue)[0], *queue = zero, (*queue)[1:]
	if len(*queue) == 0 {
		*queue = nil
	}
	return first
}

// put makes a table when it is first needed. Most of a glob's folders never have a record.
func put[K comparable, V any](table *map[K]V, key K, value V) {
	if *table == nil {
		*table = map[K]V{}
	}
	(*table)[key] = value
}
