package notify

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// We use inotify directly because fsnotify cannot narrow a watch. One on an
// ancestor such as /tmp would wake us at every write there.
const (
	itselfMask   = unix.IN_MOVE_SELF | unix.IN_DELETE_SELF | unix.IN_UNMOUNT | unix.IN_IGNORED
	goneMask     = unix.IN_DELETE | unix.IN_MOVED_FROM
	namesMask    = itselfMask | goneMask | unix.IN_CREATE | unix.IN_MOVED_TO
	contentsMask = namesMask | unix.IN_MODIFY | unix.IN_ATTRIB
)

var masks = [...]uint32{Itself: itselfMask, Names: namesMask, Contents: contentsMask, Inside: contentsMask}

// Notifier shares one inotify descriptor among its watches. A watch does not keep
// a filesystem from being unmounted.
type Notifier struct {
	file    *os.File
	conn    syscall.RawConn
	err     error // why there is no descriptor
	refused func(error)
	running sync.WaitGroup

	reading sync.Mutex
	buffer  [16 << 10]byte

	mu      sync.Mutex
	folders map[int32][]*watch // by watch descriptor
	ended   int                // how many descriptors have ended
	closed  bool

	uses         map[string]*folderUse // by path
	share, taken int
	lowestRank   int64 // no folder with a watch of the kernel's has a lower one
	polled       map[*folderUse]bool
	polling      map[uint64]bool // the filesystems whose round is under way
	round        *time.Timer     // nil while nothing is polled
}

type watch struct {
	folder   *folderUse
	interest Interest
	wd       int32
	name     string // or "" for every entry
	handle   Handler
}

// noDescriptor is the wd of a watch that the kernel does not have.
const noDescriptor = -1

// New returns a Notifier. refused hears of each watch that the system turns down.
func New(refused func(error)) *Notifier {
	n := &Notifier{
		refused: refused, folders: map[int32][]*watch{}, uses: map[string]*folderUse{}, share: shareOfWatches(),
		polled: map[*folderUse]bool{}, polling: map[uint64]bool{},
	}
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	n.err = os.NewSyscallError("inotify_init1", err)
	if err != nil {
		return n
	}
	n.file = os.NewFile(uintptr(fd), "inotify")
	n.conn, _ = n.file.SyscallConn() // it fails only for a nil file
	n.running.Go(func() {
		_ = n.conn.Read(func(fd uintptr) bool { n.drain(fd); return false }) // until Close
	})
	return n
}

// Watch calls handle for changes to dir, which has no links. If name is not empty, other
// entries are left out. It blocks for as long as the path's filesystem does. Beyond our share
// of watches, handle hears only that anything may have changed, and some seconds late.
func (n *Notifier) Watch(dir string, interest Interest, name string, handle Handler) (cancel func(), err error) {
	w := &watch{interest: interest, wd: noDescriptor, name: name, handle: handle}
	n.mu.Lock()
	w.folder = n.use(dir)
	w.folder.watches = append(w.folder.watches, w)
	w.folder.beginning++
	n.mu.Unlock()
	inKernel, err := n.begin(w)
	n.mu.Lock()
	w.folder.beginning--
	n.mu.Unlock()
	switch {
	case errors.Is(err, unix.EACCES) && cannotChange(dir, interest):
		n.cancel(w)
		return func() {}, nil
	case interest != Contents || errors.Is(err, unix.ENOENT):
	case err != nil:
		n.refused(fmt.Errorf("cannot watch %s: %w", dir, err))
	case !inKernel:
		n.refused(fmt.Errorf("only for idle folders such as %s, as we take at most %d inotify watches, a quarter of the limit", dir, n.share))
	}
	if err != nil {
		n.cancel(w)
		return nil, err
	}
	return func() { n.cancel(w) }, nil
}

// cannotChange reports whether our user could not cause what a watch on the way to a path is for.
// Such a folder, as /data/data is on Android, is left to the safety pass if we may not read it.
func cannotChange(dir string, interest Interest) bool {
	if interest == Itself {
		dir = filepath.Dir(dir)
	}
	return interest <= Names && unix.Access(dir, unix.W_OK) != nil
}

// begin gives the watch to the kernel, or else has its folder polled.
func (n *Notifier) begin(w *watch) (inKernel bool, err error) {
	if n.err != nil {
		return false, n.err
	}
	for {
		ended, admitted, err := n.findRoom(w.folder)
		if !admitted {
			return false, err
		}
		wd, err := n.add(w.folder.path, masks[w.interest])
		if err != nil || n.register(w, wd, ended) {
			return true, err
		}
	}
}

// findRoom looks at the folder only if our share is used up. It also returns n.ended.
func (n *Notifier) findRoom(u *folderUse) (ended int, admitted bool, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !u.inKernel && n.taken >= n.share {
		n.mu.Unlock()
		now, err := lookAt(u.path)
		n.mu.Lock()
		if err != nil {
			return 0, false, err
		}
		u.changed, u.device = now.modified, now.device
		if !n.polled[u] { // or its other watches would miss a change
			u.seen = now.settled()
		}
	}
	if !n.admit(u) {
		n.poll(u)
	}
	return n.ended, u.inKernel, nil
}

func (n *Notifier) add(dir string, mask uint32) (wd int32, err error) {
	// The call can hang, and Close would wait for it inside Control. So it uses a copy.
	var copied int
	if closed := n.conn.Control(func(fd uintptr) { copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }); closed != nil || err != nil {
		return 0, errors.Join(closed, err)
	}
	defer unix.Close(copied)
	added, err := unix.InotifyAddWatch(copied, dir, mask|unix.IN_MASK_ADD|unix.IN_ONLYDIR|unix.IN_EXCL_UNLINK)
	return int32(added), os.NewSyscallError("inotify_add_watch", err)
}

// register fails if the descriptor may have ended since the kernel gave it out.
func (n *Notifier) register(w *watch, wd int32, ended int) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.folders[wd] == nil && n.ended != ended {
		return false
	}
	w.wd, n.folders[wd] = wd, append(n.folders[wd], w)
	return true
}

func (n *Notifier) cancel(w *watch) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if i := slices.Index(w.folder.watches, w); i >= 0 {
		n.unregister(w)
		w.folder.watches = slices.Delete(w.folder.watches, i, i+1)
		n.tidy(w.folder)
	}
}

// unregister takes a watch from the kernel. It is called with mu held.
func (n *Notifier) unregister(w *watch) {
	wd, watches := w.wd, n.folders[w.wd]
	w.wd = noDescriptor
	i := slices.Index(watches, w)
	switch {
	case i < 0:
	case len(watches) > 1:
		n.folders[wd] = slices.Delete(watches, i, i+1)
	default:
		delete(n.folders, wd)
		n.ended++
		_ = n.conn.Control(func(fd uintptr) { _, _ = unix.InotifyRmWatch(int(fd), uint32(wd)) })
	}
}

// Flush returns once every event that the kernel has queued has been handled.
func (n *Notifier) Flush() {
	if n.err == nil {
		_ = n.conn.Control(n.drain)
	}
}

func (n *Notifier) drain(fd uintptr) {
	n.reading.Lock()
	defer n.reading.Unlock()
	for {
		// It cannot block, and an ordinary call would wake the runtime's monitor thread at each
		// write to a log that lies among the records.
		size, _, errno := unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&n.buffer)), uintptr(len(n.buffer)))
		if errno == unix.EINTR {
			continue
		} else if errno != 0 {
			return
		}
		// struct inotify_event is wd, mask, cookie and len, and then the name.
		for rest, order := n.buffer[:size], binary.NativeEndian; len(rest) > 0; {
			end := unix.SizeofInotifyEvent + order.Uint32(rest[12:])
			mask, name := order.Uint32(rest[4:]), unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end])
			for _, w := range n.watchesOf(int32(order.Uint32(rest)), mask, name) {
				w.handle(Event{name, mask&goneMask != 0, mask&unix.IN_MODIFY != 0})
			}
			rest = rest[end:]
		}
	}
}

func (n *Notifier) watchesOf(wd int32, mask uint32, name string) (watches []*watch) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		for _, some := range n.folders {
			watches = append(watches, some...)
		}
	case mask&itselfMask != 0:
		watches = slices.Clone(n.folders[wd])
		if mask&unix.IN_IGNORED != 0 {
			delete(n.folders, wd)
			n.ended++
		}
	case name != "":
		for _, w := range n.folders[wd] {
			if masks[w.interest]&mask != 0 && (w.name == "" || w.name == name) {
				watches, w.folder.changed = append(watches, w), time.Now()
			}
		}
	}
	return watches
}

// Close ends every watch.
func (n *Notifier) Close() {
	n.mu.Lock()
	n.closed = true
	n.mu.Unlock()
	if n.err == nil {
		n.file.Close()
		n.running.Wait()
	}
}
