// Package waiter waits for one record's owner to go, woken by the kernel. It takes
// the record through package lifecycle as a worker does, but never removes it.
package waiter

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/evidence"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/notify"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/watcher/basic"
	"github.com/leasereap/leasereap/watcher/process"
)

// pollInterval is how often to check for changes that the kernel will not report.
const pollInterval = time.Second

// Waiter waits for one record: call Judge and Sleep in turn. It opens nothing until the
// first Sleep.
type Waiter struct {
	Site leases.Site
	// Store holds the record, and Folder is where it is. Both are zero when waiting for a
	// process that has no record.
	Store  store.Store
	Folder evidence.Folder
	// WhileInUse keeps a record from counting as dead while its file is in use.
	WhileInUse bool
	// FollowPath ends a sleep when the folder, or one above it, is renamed.
	FollowPath bool

	record lifecycle.Record
	entry  store.Entry
	lock   leases.Lock

	watcher basic.Watcher
	pins    []process.Identity

	notifier *notify.Notifier
	changes  chan struct{}
	// folderWatched is set once we have tried to watch the folder, and folderHeard if that worked.
	folderWatched, folderHeard bool

	watchMayHaveEnded atomic.Bool
}

// Judge judges the record as it was just read.
func (w *Waiter) Judge(e store.Entry) leases.Verdict {
	w.entry = e
	if w.record.State&lifecycle.Named == 0 {
		w.record = lifecycle.NewRecord(e.Name)
	}
	w.feed(lifecycle.Input{Kind: lifecycle.Recheck})
	if w.record.State == lifecycle.Dead { // its container is ending; give the processes time to die
		time.Sleep(time.Until(w.record.Due))
		w.feed(lifecycle.Input{Kind: lifecycle.Timer})
	}
	if v := w.record.Verdict; v.State != leases.Dead || w.record.State == lifecycle.Reported {
		return v
	}
	return leases.Verdict{State: leases.Unknown, Reason: leases.LockHeld}
}

// feed runs the actions that follow from an input, until there is none left.
func (w *Waiter) feed(in lifecycle.Input) {
	policy := lifecycle.Policy{Keep: lifecycle.Keep{Why: lifecycle.DryRun}, PollInterval: pollInterval, Once: w.watcher == nil}
	for in.Kind != 0 {
		var actions []lifecycle.Action
		w.record, actions = lifecycle.Step(w.record, in, policy, time.Now())
		in = lifecycle.Input{}
		for _, a := range actions {
			in = w.act(a)
		}
	}
}

func (w *Waiter) act(a lifecycle.Action) lifecycle.Input {
	switch r := &w.record; a.Kind {
	case lifecycle.Read:
		return lifecycle.Input{Kind: lifecycle.Content, Entry: &w.entry}
	case lifecycle.Gather, lifecycle.Search:
		if w.Store != nil {
			w.lock = w.Store.Lock(r.Entry)
		}
		facts := evidence.Gather(r.Record, w.Folder.Survey(&r.Entry, w.Site, w.lock), r.History)
		partial := lifecycle.Partial(r.Record, facts)
		w.lock = facts.Lock
		if partial && a.Kind == lifecycle.Search {
			evidence.ScanContainers().Add(&facts, r.Record, r.History)
		}
		return lifecycle.Input{Kind: lifecycle.Evidence, Facts: &facts, Partial: partial && a.Kind == lifecycle.Gather}
	case lifecycle.Pin, lifecycle.Unpin:
		return w.pin(r.History.Pinned)
	case lifecycle.Check:
		if w.WhileInUse {
			if in := lifecycle.ResultOf(w.Store.Check(r.Entry), lifecycle.Unused); in.Kind != lifecycle.Refused {
				return in
			}
		}
		return lifecycle.Input{Kind: lifecycle.Unused}
	default:
		return lifecycle.Input{}
	}
}

func (w *Waiter) pin(wanted []process.Identity) lifecycle.Input {
	result := lifecycle.Input{Kind: lifecycle.Pinned}
	for _, id := range w.pins {
		if !slices.Contains(wanted, id) {
			w.watcher.Unwatch(id)
		}
	}
	w.pins = nil
	for _, id := range wanted {
		switch err := w.watcher.Watch(id); {
		case err == nil:
			w.pins = append(w.pins, id)
		case errors.Is(err, process.ErrGone):
			result.Gone = append(result.Gone, id)
		default:
			result.Unpinned = append(result.Unpinned, id)
		}
	}
	return result
}

// Sleep blocks until the last verdict may have changed, or ctx is done.
func (w *Waiter) Sleep(ctx context.Context) error {
	if w.watcher == nil { // the next Judge pins the owner
		w.watcher = basic.New(100 * time.Millisecond)
		if w.FollowPath {
			w.watchPath()
		}
		return ctx.Err()
	}
	var unlocked <-chan struct{}
	due, heard := w.record.Due, true
	folder := store.FolderOf(w.Store)
	switch isFolder, ownLease := folder != nil, w.entry.Locks; {
	case w.Store == nil:
	case ownLease && w.lock == leases.Held && dirfd.MovesWhileOpen:
		unlocked, due = awaitUnlock(folder, w.entry), time.Time{} // a release also frees the lock, so no timer is needed
	case ownLease && w.lock == leases.Free && dirfd.MovesWhileOpen:
		// Either it was released as we looked, or nobody is left to release it.
		if replaced(folder, w.entry) {
			return ctx.Err()
		}
		heard = false // poll, in case somebody removes it by hand
	case !w.folderWatched:
		err := w.watch(w.Folder.Path, notify.Contents)
		w.folderWatched, w.folderHeard = true, err == nil
		return ctx.Err() // it may have changed before the watch began
	default:
		// A watch on the folder reports neither edits inside a record that is a directory, nor
		// when a database's commit completes. Those need polling.
		format := w.entry.Format
		heard = w.folderHeard && isFolder && !w.Site.Remote() && (format.Record == "" || format.Atomic && w.entry.Problem == "")
	}
	if poll := time.Now().Add(pollInterval); (!heard || w.watchMayHaveEnded.Load()) && (due.IsZero() || poll.Before(due)) {
		due = poll
	}
	var timer <-chan time.Time
	if !due.IsZero() {
		timer = time.After(time.Until(due))
	}
	select {
	case exit := <-w.watcher.Exits():
		if i := slices.Index(w.pins, exit.Identity); i >= 0 {
			w.pins = slices.Delete(w.pins, i, i+1)
			w.watcher.Unwatch(exit.Identity)
			w.feed(lifecycle.Input{Kind: lifecycle.Exited, Exit: &exit})
		}
	case <-unlocked:
	case <-w.changes:
	case <-timer:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (w *Waiter) watchPath() {
	for dir := w.Folder.Path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if err := w.watch(dir, notify.Itself); err != nil && !errors.Is(err, fs.ErrPermission) {
			w.watchMayHaveEnded.Store(true)
		}
	}
}

func (w *Waiter) watch(dir string, interest notify.Interest) error {
	if w.notifier == nil {
		w.notifier, w.changes = notify.New(func(error) {}), make(chan struct{}, 1)
	}
	s := w.Store
	_, err := w.notifier.Watch(dir, interest, "", func(e notify.Event) {
		if e.Name == "" {
			w.watchMayHaveEnded.Store(true)
		}
		if e.Name == "" || s.Notice(e.Name, e.Written) != store.Nothing {
			select {
			case w.changes <- struct{}{}:
			default:
			}
		}
	})
	return err
}

// Close frees what Sleep opened.
func (w *Waiter) Close() {
	if w.watcher != nil {
		w.watcher.Close()
	}
	if w.notifier != nil {
		w.notifier.Close()
	}
}

// Watching reports whether a process that may own the record is being watched.
func (w *Waiter) Watching() bool { return len(w.pins) > 0 }
