package notify

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/watcher/process"
)

// fsnotify's kqueue opens a descriptor for each entry of a folder. So it gets only small folders,
// and a share of our descriptors. poll_darwin.go serves the rest, and what kqueue misses.
const (
	maxEntries     = 256
	maxDescriptors = 8192
)

var (
	errUnsuited      = errors.New("it has too many entries, or one that must not be opened")
	errNoDescriptors = errors.New("our share of descriptors is used up")
)

// Notifier shares one fsnotify watcher among its watches.
type Notifier struct {
	watcher *fsnotify.Watcher
	err     error // why there is no watcher
	refused func(error)
	closing chan struct{}
	close   sync.Once
	running sync.WaitGroup

	mu          sync.Mutex
	folders     map[string]*folder
	descriptors int             // how many more fsnotify may open
	polling     map[uint64]bool // the filesystems whose round is under way
}

type folder struct {
	path string
	// io is held for each call on the folder's filesystem. The Notifier's mutex guards the rest.
	io      sync.Mutex
	watches []*watch
	seen    folderState // at the last poll
	// entries is nil unless fsnotify has the folder, and inode is 0 once it may have lost track of it.
	entries map[string]bool
	inode   uint64
	// unsuited is set once it has grown too large, or has gained a link. A poll takes it from fsnotify.
	unsuited bool
}

type watch struct {
	interest Interest
	name     string // or "" for every entry
	handle   Handler
	// The last looks at the folder and at the named entry. They belong to the holder of io.
	folder folderState
	entry  fs.FileInfo
}

// New returns a Notifier. refused hears of each watch that the system turns down.
func New(refused func(error)) *Notifier {
	n := &Notifier{
		refused: refused, closing: make(chan struct{}), folders: map[string]*folder{}, polling: map[uint64]bool{},
		descriptors: min(process.LastingDescriptors()/2, maxDescriptors),
	}
	n.running.Go(n.poll)
	if n.watcher, n.err = fsnotify.NewWatcher(); n.err == nil {
		go n.passOnEvents()
		go n.passOnErrors()
	}
	return n
}

// Watch calls handle for changes to dir, which has no links. If name is not empty, other entries
// are left out. A poll cannot tell of writes, so Contents fails where fsnotify does.
func (n *Notifier) Watch(dir string, interest Interest, name string, handle Handler) (cancel func(), err error) {
	w := &watch{interest: interest, name: name, handle: handle}
	f := n.lockFolder(dir)
	defer f.io.Unlock()
	if w.folder, err = lookAt(dir); err != nil {
		return nil, err
	}
	if name != "" {
		w.entry, _ = os.Lstat(filepath.Join(dir, name))
	}
	n.mu.Lock()
	f.watches = append(f.watches, w)
	n.mu.Unlock()
	cancel = func() { // a later poll takes the folder from fsnotify
		n.mu.Lock()
		defer n.mu.Unlock()
		f.watches = slices.DeleteFunc(f.watches, func(other *watch) bool { return other == w })
	}
	if interest == Itself {
		return cancel, nil
	}
	if err = n.subscribe(f, w.folder.inode); err == nil || interest == Names {
		return cancel, nil
	}
	if interest == Contents && !errors.Is(err, errUnsuited) && !errors.Is(err, fs.ErrNotExist) {
		n.refused(fmt.Errorf("cannot watch %s: %w", dir, err))
	}
	cancel()
	return nil, err
}

// lockFolder returns a folder with its io held.
func (n *Notifier) lockFolder(path string) *folder {
	for {
		n.mu.Lock()
		f := cmp.Or(n.folders[path], &folder{path: path})
		n.folders[path] = f
		n.mu.Unlock()
		f.io.Lock()
		n.mu.Lock()
		current := n.folders[path] == f // a poll may have forgotten it meanwhile
		n.mu.Unlock()
		if current {
			return f
		}
		f.io.Unlock()
	}
}

// subscribe gives the folder to fsnotify, unless that has this very folder.
func (n *Notifier) subscribe(f *folder, inode uint64) error {
	n.mu.Lock()
	subscribed, unsuited := f.inode == inode, f.unsuited
	n.mu.Unlock()
	if subscribed && unsuited {
		return errUnsuited
	}
	if subscribed || n.err != nil {
		return n.err
	}
	n.unsubscribe(f)
	entries, err := entriesToOpen(f.path)
	if err != nil {
		return err
	}
	n.mu.Lock()
	n.descriptors -= 1 + len(entries)
	f.entries, f.inode = entries, inode
	if n.descriptors < 0 {
		err = errNoDescriptors
	}
	n.mu.Unlock()
	if err == nil {
		err = n.watcher.Add(f.path)
	}
	if err != nil {
		n.unsubscribe(f)
	}
	return err
}

// unsubscribe removes the entries too, as fsnotify keeps those of a renamed folder open.
func (n *Notifier) unsubscribe(f *folder) {
	n.mu.Lock()
	entries := f.entries
	f.entries, f.inode, f.unsuited = nil, 0, false
	paths := []string{f.path}
	for name := range entries {
		if inner := n.folders[filepath.Join(f.path, name)]; inner == nil || inner.entries == nil {
			paths = append(paths, filepath.Join(f.path, name))
		}
	}
	if entries != nil {
		n.descriptors += 1 + len(entries)
	} else {
		paths = nil
	}
	n.mu.Unlock()
	for _, path := range paths {
		_ = n.watcher.Remove(path) // it may have done so by itself
	}
}

// entriesToOpen lists what fsnotify would open. It follows links, and the entries at the top of
// the home folder include those that macOS asks the user about.
func entriesToOpen(dir string) (map[string]bool, error) {
	home, _ := os.UserHomeDir()
	library := filepath.Join(home, "Library")
	if slices.Contains([]string{"/", "/Volumes", home, library}, dir) || filepath.Dir(dir) == library {
		return nil, errUnsuited
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	listed, _ := file.ReadDir(maxEntries + 1)
	entries := map[string]bool{}
	for _, entry := range listed {
		if len(listed) > maxEntries || !suits(filepath.Join(dir, entry.Name())) {
			return nil, errUnsuited
		}
		entries[entry.Name()] = true
	}
	return entries, nil
}

// suits is false for an entry that fsnotify would follow, or could not open. It sees no name after such a one.
func suits(path string) bool {
	info, err := os.Lstat(path)
	return err != nil || info.Mode()&(fs.ModeSymlink|fs.ModeDevice) == 0 && !errors.Is(unix.Access(path, unix.R_OK), fs.ErrPermission)
}

func (n *Notifier) passOnEvents() {
	for change := range n.watcher.Events {
		e := Event{Name: filepath.Base(change.Name), Written: change.Has(fsnotify.Write)}
		moved := change.Has(fsnotify.Remove | fsnotify.Rename)
		if moved { // kqueue does not say so if a successor has taken the name
			_, err := os.Lstat(change.Name)
			e.Gone = err != nil
		}
		parent, lost := n.count(change.Name, e.Gone, moved, !change.Has(fsnotify.Create) || suits(change.Name))
		for _, w := range parent {
			if w.interest >= Contents || w.interest == Names && (moved || change.Has(fsnotify.Create)) && (w.name == "" || w.name == e.Name) {
				w.handle(e)
			}
		}
		for _, w := range lost {
			w.handle(Event{})
		}
	}
}

// count keeps track of fsnotify's descriptors. It returns the watches of the entry's folder, and
// those that have to begin again.
func (n *Notifier) count(path string, gone, moved, suited bool) (parent, lost []*watch) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if f := n.folders[path]; f != nil && moved {
		f.inode, lost = 0, slices.Clone(f.watches)
	}
	f, name := n.folders[filepath.Dir(path)], filepath.Base(path)
	if f == nil || f.entries == nil {
		return nil, lost
	}
	before := len(f.entries)
	if f.entries[name] = true; gone {
		delete(f.entries, name)
	}
	n.descriptors -= len(f.entries) - before
	if !f.unsuited && (!suited || len(f.entries) > before && (len(f.entries) > maxEntries || n.descriptors < 0)) {
		f.unsuited, lost = true, append(lost, f.watches...)
	}
	return slices.Clone(f.watches), lost
}

// passOnErrors tells every watch, as an event may have been lost.
func (n *Notifier) passOnErrors() {
	for range n.watcher.Errors {
		var all []*watch
		n.mu.Lock()
		for _, f := range n.folders {
			all = append(all, f.watches...)
		}
		n.mu.Unlock()
		for _, w := range all {
			w.handle(Event{})
		}
	}
}

// Flush has nothing to do: see Behind.
func (*Notifier) Flush() {}

// Behind is true, as a folder that is only polled may have changed.
func (*Notifier) Behind() bool { return true }

// Prefer does nothing: a folder that finds no room is polled.
func (*Notifier) Prefer(string) (done func()) { return func() {} }

// Close ends every watch.
func (n *Notifier) Close() {
	n.close.Do(func() { close(n.closing) })
	n.running.Wait()
	if n.err == nil {
		_ = n.watcher.Close() // it only closes descriptors
	}
}
