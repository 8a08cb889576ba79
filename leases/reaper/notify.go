package reaper

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"sync"

	"github.com/fsnotify/fsnotify"
)

const (
	// watchAround is whether we watch parents of folders and insides of leases,
	// or poll them. On kqueue such a watch opens every entry (of the home folder,
	// say), and on Windows its handle gets in the way of the program's deletes.
	watchAround = runtime.GOOS != "darwin" && runtime.GOOS != "windows"
	// skipsNames is whether a burst of new names may go partly unreported.
	skipsNames = runtime.GOOS == "darwin"
)

// notifier counts the users of each fsnotify watch. If there can be no watches,
// every add fails and the callers poll.
type notifier struct {
	watcher *fsnotify.Watcher
	err     error
	events  <-chan fsnotify.Event
	lost    chan struct{} // events were dropped
	users   map[string]int
	running sync.WaitGroup
}

func (n *notifier) start() {
	n.users, n.lost = map[string]int{}, make(chan struct{}, 1)
	if n.watcher, n.err = fsnotify.NewBufferedWatcher(256); n.err != nil {
		return
	}
	n.events = n.watcher.Events
	// fsnotify may send an error while it holds the lock that Add needs, so the
	// loop cannot be the one to receive it.
	n.running.Go(func() {
		for range n.watcher.Errors {
			select {
			case n.lost <- struct{}{}:
			default:
			}
		}
	})
}

func (n *notifier) add(path string) error {
	err := n.err
	if err == nil {
		err = n.watcher.Add(path)
	}
	if err != nil {
		return fmt.Errorf("cannot watch %s: %w", path, err)
	}
	n.users[path]++
	return nil
}

// renew restores a watch that was lost with no event.
func (n *notifier) renew(path string) { _ = n.watcher.Add(path) }

func (n *notifier) remove(path string) {
	if n.users[path]--; n.users[path] == 0 {
		delete(n.users, path)
		_ = n.watcher.Remove(path) // it may have gone with its folder
	}
}

func (n *notifier) close() {
	if n.watcher != nil {
		n.watcher.Close()
		n.running.Wait()
	}
}

func vanished(err error) bool { return errors.Is(err, fs.ErrNotExist) }
