package notify

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Each folder gets one stat in a round, however many watches it has. One that fsnotify has, or
// whose entries do not matter, gets it only in every slowRound. That finds what kqueue does not
// report: an unmount, a renamed ancestor, a socket and a dangling link.
const (
	roundTime = time.Second
	slowRound = 5
)

func (n *Notifier) poll() {
	ticker := time.NewTicker(roundTime)
	defer ticker.Stop()
	for round := 1; ; round++ {
		select {
		case <-n.closing:
			return
		case <-ticker.C:
			n.beginRound(round%slowRound == 0)
		}
	}
}

// beginRound has one goroutine for each filesystem, so that one which hangs holds up no other.
func (n *Notifier) beginRound(slow bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	byDevice := map[uint64][]*folder{}
	for _, f := range n.folders {
		if (slow || len(f.watches) == 0 || f.unsuited || f.inode == 0 && f.wantsEntries()) && !n.polling[f.seen.device] {
			byDevice[f.seen.device] = append(byDevice[f.seen.device], f)
		}
	}
	for device, folders := range byDevice {
		n.polling[device] = true
		go func() {
			for _, f := range folders {
				n.pollFolder(f)
			}
			n.mu.Lock()
			defer n.mu.Unlock()
			delete(n.polling, device)
		}()
	}
}

func (f *folder) wantsEntries() bool {
	return slices.ContainsFunc(f.watches, func(w *watch) bool { return w.interest > Itself })
}

func (n *Notifier) pollFolder(f *folder) {
	if !f.io.TryLock() { // a watch is beginning, or hangs
		return
	}
	defer f.io.Unlock()
	now, _ := lookAt(f.path)
	n.mu.Lock()
	// fsnotify can close a descriptor twice if Remove meets a change to the folder, so that waits for a quiet moment.
	mayRemove := now.settled() == now || n.descriptors < 0
	changed, unwanted := now != f.seen, f.entries != nil && (f.inode != now.inode || mayRemove && (f.unsuited || !f.wantsEntries()))
	f.seen = now.settled()
	f.seen.device = now.device
	var watches []*watch
	if changed || unwanted {
		watches = slices.Clone(f.watches)
	}
	n.mu.Unlock()
	if unwanted {
		n.unsubscribe(f)
	}
	for _, w := range watches {
		w.compare(f.path, now)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(f.watches) == 0 && f.entries == nil && n.folders[f.path] == f {
		delete(n.folders, f.path)
	}
}

// compare tells the watch of what concerns it in a folder that may have changed.
func (w *watch) compare(dir string, now folderState) {
	before := w.folder
	w.folder = now
	switch {
	case now.device != before.device || now.inode != before.inode:
		w.handle(Event{})
	case w.interest == Itself:
	case w.name != "":
		earlier := w.entry
		w.entry, _ = os.Lstat(filepath.Join(dir, w.name))
		if (earlier != nil || w.entry != nil) && (!os.SameFile(earlier, w.entry) || w.entry.Mode().Type() == fs.ModeSymlink) {
			w.handle(Event{Name: w.name, Gone: w.entry == nil})
		}
	case now != before || now.settled() != now:
		w.handle(Event{})
	}
}
