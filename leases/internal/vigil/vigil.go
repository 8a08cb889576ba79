// Package vigil waits for one record's owner to go, woken by the kernel.
package vigil

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/evidence"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/watcher"
	"github.com/leasereap/leasereap/watcher/process"
)

// Vigil alternates between Weigh and Sleep. It opens nothing until it sleeps.
type Vigil struct {
	Site leases.Site
	// Store has the record, in the folder Dir. It is nil for a bare process.
	Store store.Store
	Dir   string

	entry   store.Entry
	facts   leases.Facts
	verdict leases.Verdict
	history evidence.History
	watcher watcher.Watcher
	folder  *fsnotify.Watcher
	deaf    bool // the folder cannot be watched
}

// Weigh judges the record as it was just read.
func (v *Vigil) Weigh(e store.Entry) leases.Verdict {
	if e.Owner != v.entry.Owner && e.Problem == "" {
		for _, id := range v.history.Pinned {
			v.watcher.Unwatch(id)
		}
		v.history = evidence.History{}
	}
	lock := leases.NoLock
	if v.Store != nil {
		lock = v.Store.Lock(e)
	}
	v.entry = e
	v.facts, v.verdict = new(evidence.Census).Weigh(e.Record, v.Site, v.history, lock)
	v.history.ForgetHidden()
	return v.verdict
}

// Sleep blocks until the last verdict may have changed, or ctx is done.
func (v *Vigil) Sleep(ctx context.Context) error {
	if changed, err := v.pin(); changed || err != nil {
		return err
	}
	var unlocked <-chan struct{}
	var changes <-chan fsnotify.Event
	var failures <-chan error
	heard := len(v.history.Pinned) > 0
	switch folder, isFolder := v.Store.(*store.Folder); {
	case v.Store == nil:
	case isFolder && v.facts.Lock == leases.Held && dirfd.MovesWhileOpen:
		unlocked, heard = awaitUnlock(folder, v.entry), true // a release unlocks too
	case isFolder && v.facts.Lock == leases.Free && dirfd.MovesWhileOpen:
		// Either it was released as we looked, or nobody is left to release it.
		if replaced(folder, v.entry) {
			return ctx.Err()
		}
	case v.folder == nil && !v.deaf:
		v.watchFolder()
		return ctx.Err() // it may have changed before the watch began
	case v.deaf:
		heard = false
	default:
		changes, failures = v.folder.Events, v.folder.Errors
		// The folder hears nothing of edits in a directory, or of a commit's sync.
		heard = heard && isFolder && !v.Site.Remote && (v.entry.Format.Record == "" || v.entry.Format.Atomic)
	}
	var poll <-chan time.Time
	if !heard {
		poll = time.After(time.Second)
	}
	select {
	case exit := <-v.watcher.Exits():
		if slices.Contains(v.history.Pinned, exit.Identity) {
			v.history.Exit(exit, v.verdict)
			v.watcher.Unwatch(exit.Identity)
		}
	case <-unlocked:
	case <-changes:
	case <-failures: //nolint:errcheck // lost events call for a look, like any other
	case <-poll:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// pin watches every suspect, and reports whether one has exited already.
func (v *Vigil) pin() (changed bool, err error) {
	if v.watcher == nil {
		if v.watcher, err = watcher.New(watcher.Options{Interval: 100 * time.Millisecond}); err != nil {
			return false, err
		}
	}
	h := &v.history
	for _, id := range evidence.Suspects(v.entry.Record, v.facts, v.verdict) {
		if slices.Contains(h.Pinned, id) {
			continue
		}
		if err := v.watcher.Watch(id); err == nil {
			h.Pinned, h.Watched = append(h.Pinned, id), true
		} else if errors.Is(err, process.ErrGone) {
			h.Gone, changed = append(h.Gone, id), true
		}
	}
	return changed, nil
}

func (v *Vigil) watchFolder() {
	var err error
	if v.folder, err = fsnotify.NewWatcher(); err == nil {
		err = v.folder.Add(v.Dir)
	}
	v.deaf = err != nil
}

// Close frees what Sleep opened.
func (v *Vigil) Close() {
	if v.watcher != nil {
		v.watcher.Close()
	}
	if v.folder != nil {
		v.folder.Close()
	}
}

func replaced(folder *store.Folder, e store.Entry) bool {
	now, _ := folder.Read(e.Name)
	return now.Sum != e.Sum
}

// lockWaits has one blocked flock for each lock file. That call cannot be
// cancelled, so callers that give up and come back share it.
var lockWaits = struct {
	sync.Mutex
	byFile map[dirfd.ID]chan struct{}
}{byFile: map[dirfd.ID]chan struct{}{}}

// awaitUnlock returns a channel that is closed once the lease's lock is free.
func awaitUnlock(folder *store.Folder, e store.Entry) <-chan struct{} {
	free := make(chan struct{})
	file, err := folder.OpenLock(e)
	if err != nil || replaced(folder, e) { // it may be a successor's
		if err == nil {
			file.Close()
		}
		close(free)
		return free
	}
	lockWaits.Lock()
	defer lockWaits.Unlock()
	if running := lockWaits.byFile[file.ID]; running != nil {
		file.Close()
		return running
	}
	lockWaits.byFile[file.ID] = free
	go func() {
		if file.AwaitUnheld() != nil {
			time.Sleep(time.Second) // so that a lasting error is polling, not spinning
		}
		lockWaits.Lock()
		delete(lockWaits.byFile, file.ID)
		lockWaits.Unlock()
		file.Close()
		close(free)
	}()
	return free
}
