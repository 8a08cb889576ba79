package notify

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// We call ReadDirectoryChanges directly because fsnotify, as of 1.10.1, can hang in
// Close, and can close a handle twice when a watch ends while its folder changes.
const changeFilter = windows.FILE_NOTIFY_CHANGE_FILE_NAME | windows.FILE_NOTIFY_CHANGE_DIR_NAME | windows.FILE_NOTIFY_CHANGE_LAST_WRITE

// A watch on a share that stops answering would hold up every other watch, and
// Close. Such a folder is polled in any case.
var errRemote = errors.New("it is on a network filesystem")

// Notifier shares one completion port among its watches.
type Notifier struct {
	port    windows.Handle
	err     error // why there is no port
	refused func(error)
	running sync.WaitGroup

	mu sync.Mutex
	// The system writes to a watch until its last read completes, which may be after
	// it is cancelled. So it stays here, and counts in reads, for that long.
	watches map[*windows.Overlapped]*watch
	reads   sync.WaitGroup
	closed  bool
}

type watch struct {
	overlapped windows.Overlapped
	buffer     [64 << 10]byte // changes beyond this cost a listing of the folder
	handle     Handler

	mu     sync.Mutex
	folder windows.Handle // 0 once the watch has ended
}

// New returns a Notifier. refused hears of each watch that the system turns down.
func New(refused func(error)) *Notifier {
	port, err := windows.CreateIoCompletionPort(windows.InvalidHandle, 0, 0, 0)
	n := &Notifier{port: port, err: os.NewSyscallError("CreateIoCompletionPort", err), refused: refused, watches: map[*windows.Overlapped]*watch{}}
	if err == nil {
		n.running.Go(n.run)
	}
	return n
}

// Watch serves only Contents. A watch keeps a handle on its folder, which on a
// parent or a lease would get in the way of the program's deletes.
func (n *Notifier) Watch(dir string, interest Interest, _ string, handle Handler) (cancel func(), err error) {
	if interest != Contents {
		return nil, errors.ErrUnsupported
	}
	w := &watch{handle: handle}
	if err := n.start(w, dir); err != nil {
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errRemote) {
			n.refused(fmt.Errorf("cannot watch %s: %w", dir, err))
		}
		return nil, err
	}
	return w.end, nil
}

func (n *Notifier) start(w *watch, dir string) error {
	if n.err != nil {
		return n.err
	}
	folder, err := dirfd.Open(dir) // unlike CreateFile, it counts a folder that is being deleted as missing
	if err != nil {
		return err
	}
	defer folder.Close()
	if folder.Remote() {
		return errRemote
	}
	path, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return err
	}
	w.folder, err = windows.CreateFile(path, windows.FILE_LIST_DIRECTORY, windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE|windows.FILE_SHARE_DELETE,
		nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS|windows.FILE_FLAG_OVERLAPPED, 0)
	if err != nil {
		return os.NewSyscallError("CreateFile", err)
	}
	if err := n.register(w); err != nil {
		w.end()
		return err
	}
	if err = w.read(); err != nil {
		n.forget(w)
	}
	return err
}

func (n *Notifier) register(w *watch) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return os.ErrClosed
	}
	if _, err := windows.CreateIoCompletionPort(w.folder, n.port, 0, 0); err != nil {
		return os.NewSyscallError("CreateIoCompletionPort", err)
	}
	n.watches[&w.overlapped] = w
	n.reads.Add(1)
	return nil
}

// forget ends a watch that has no read under way.
func (n *Notifier) forget(w *watch) {
	w.end()
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.watches, &w.overlapped)
	n.reads.Done()
}

// run handles each read that completes, until Close posts a packet with no read.
func (n *Notifier) run() {
	for {
		var (
			size uint32
			key  uintptr
			read *windows.Overlapped
		)
		err := windows.GetQueuedCompletionStatus(n.port, &size, &key, &read, windows.INFINITE)
		if read == nil {
			return
		}
		n.mu.Lock()
		w := n.watches[read]
		n.mu.Unlock()
		if w.hasEnded() {
			n.forget(w)
			continue
		}
		if err == nil || errors.Is(err, windows.ERROR_NOTIFY_ENUM_DIR) {
			w.report(size)
			err = w.read()
		}
		if err != nil { // as when the folder is deleted, which our handle holds up
			n.forget(w)
			w.handle(Event{})
		}
	}
}

// read asks for the next changes. Those since the last read are not lost.
func (w *watch) read() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.folder == 0 {
		return os.ErrClosed
	}
	err := windows.ReadDirectoryChanges(w.folder, &w.buffer[0], uint32(len(w.buffer)), false, changeFilter, nil, &w.overlapped, 0)
	return os.NewSyscallError("ReadDirectoryChanges", err)
}

// report passes on the changes in the buffer, which is empty if too many came.
func (w *watch) report(size uint32) {
	if size == 0 {
		w.handle(Event{})
	}
	for at := uint32(0); at < size; {
		change := (*windows.FileNotifyInformation)(unsafe.Pointer(&w.buffer[at]))
		w.handle(Event{
			Name:    windows.UTF16ToString(unsafe.Slice(&change.FileName, change.FileNameLength/2)),
			Gone:    change.Action == windows.FILE_ACTION_REMOVED || change.Action == windows.FILE_ACTION_RENAMED_OLD_NAME,
			Written: change.Action == windows.FILE_ACTION_MODIFIED,
		})
		if change.NextEntryOffset == 0 {
			return
		}
		at += change.NextEntryOffset
	}
}

func (w *watch) hasEnded() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.folder == 0
}

// end closes the folder, and so completes the read that is under way.
func (w *watch) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.folder != 0 {
		_ = windows.CancelIoEx(w.folder, nil) // it fails if there is no read
		_ = windows.CloseHandle(w.folder)
		w.folder = 0
	}
}

// Flush has nothing to do: only watches on parents need it.
func (*Notifier) Flush() {}

// Close ends every watch.
func (n *Notifier) Close() {
	n.mu.Lock()
	first := !n.closed && n.err == nil
	n.closed = true
	for _, w := range n.watches {
		w.end()
	}
	n.mu.Unlock()
	if first {
		n.reads.Wait()
		if windows.PostQueuedCompletionStatus(n.port, 0, 0, nil) == nil {
			n.running.Wait()
			_ = windows.CloseHandle(n.port)
		}
	}
}

// Prefer does nothing, as there is no limit on watches to share here.
func (*Notifier) Prefer(string) (done func()) { return func() {} }

// Behind is false, as no watch waits for room here.
func (*Notifier) Behind() bool { return false }
