package notify

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// Each watch has an fsnotify watcher of its own. As of 1.10.1, Remove can close a handle twice,
// and Add can hang if it meets Close, so neither may happen to a watcher.

// A watch on a share that stops answering would hang. Such a folder is polled in any case.
var errRemote = errors.New("it is on a network filesystem")

// closeTime is how long we wait for fsnotify's Close, which hangs if it meets an error.
const closeTime = time.Second

// maxWatchers bounds our threads, as each watcher keeps one.
const maxWatchers = 500

var errTooMany = fmt.Errorf("we watch at most %d folders", maxWatchers)

// Notifier ends its watchers.
type Notifier struct {
	refused func(error)

	mu   sync.Mutex
	ends map[*fsnotify.Watcher]func() // nil once closed
}

// New returns a Notifier. refused hears of each watch that the system turns down.
func New(refused func(error)) *Notifier {
	return &Notifier{refused: refused, ends: map[*fsnotify.Watcher]func(){}}
}

// Watch serves only Contents. A watch keeps a handle on its folder, which on a
// parent or a lease would get in the way of the program's deletes.
func (n *Notifier) Watch(dir string, interest Interest, _ string, handle Handler) (cancel func(), err error) {
	if interest != Contents {
		return nil, errors.ErrUnsupported
	}
	watcher, err := n.newWatcher(dir)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errRemote) {
			n.refused(fmt.Errorf("cannot watch %s: %w", dir, err))
		}
		return nil, err
	}
	go passOn(watcher, filepath.Clean(dir), handle)
	end := sync.OnceFunc(func() {
		closeWatcher(watcher)
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.ends, watcher)
	})
	n.mu.Lock()
	closed := n.ends == nil
	if !closed {
		n.ends[watcher] = end
	}
	n.mu.Unlock()
	if closed {
		end()
	}
	return end, nil
}

func closeWatcher(watcher *fsnotify.Watcher) {
	closed := make(chan struct{})
	go func() {
		_ = watcher.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeTime):
	}
}

func (n *Notifier) newWatcher(dir string) (*fsnotify.Watcher, error) {
	n.mu.Lock()
	watchers := len(n.ends)
	n.mu.Unlock()
	if watchers >= maxWatchers {
		return nil, errTooMany
	}
	folder, err := dirfd.Open(dir) // unlike fsnotify, it counts a folder that is being deleted as missing
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	if folder.Remote() {
		return nil, errRemote
	}
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		if err = watcher.Add(dir); err != nil {
			_ = watcher.Close()
		}
	}
	return watcher, err
}

// passOn returns when the watcher has closed its channels. After an error, as when too many
// changes have come, the caller begins a new watch.
func passOn(watcher *fsnotify.Watcher, dir string, handle Handler) {
	for {
		select {
		case change, open := <-watcher.Events:
			switch {
			case !open:
				return
			case change.Name == dir:
				handle(Event{})
			default:
				handle(Event{filepath.Base(change.Name), change.Has(fsnotify.Remove | fsnotify.Rename), change.Has(fsnotify.Write)})
			}
		case _, open := <-watcher.Errors:
			if !open {
				return
			}
			handle(Event{})
		}
	}
}

// Flush has nothing to do: only watches on parents need it.
func (*Notifier) Flush() {}

// Close ends every watch, and waits for that: a folder with a watch on it cannot be deleted.
func (n *Notifier) Close() {
	n.mu.Lock()
	ends := n.ends
	n.ends = nil
	n.mu.Unlock()
	var ending sync.WaitGroup
	for _, end := range ends {
		ending.Go(end)
	}
	ending.Wait()
}

// Prefer does nothing, as there is no limit on watches to share here.
func (*Notifier) Prefer(string) (done func()) { return func() {} }

// Behind is false, as no watch waits for room here.
func (*Notifier) Behind() bool { return false }
