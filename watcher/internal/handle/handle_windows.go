// Package handle is the back end of Windows.
package handle

import (
	"errors"
	"math"
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/leasereap/leasereap/watcher/process"
)

var (
	kernel32       = windows.NewLazySystemDLL("kernel32.dll")
	registerWait   = kernel32.NewProc("RegisterWaitForSingleObject")
	unregisterWait = kernel32.NewProc("UnregisterWaitEx")
)

// onExit runs on a pool thread, and only posts to a queue that never blocks.
// All waits share it because Go never frees a callback.
var onExit = sync.OnceValue(func() uintptr {
	return windows.NewCallback(func(w *wait, _ uintptr) uintptr {
		_ = windows.PostQueuedCompletionStatus(w.port, 0, w.key, nil)
		return 0
	})
})

// handles is the back end. The system's thread pool waits on a handle for each process,
// which avoids the limit of 64 handles in a single wait. An open handle also keeps its
// pid from being reused.
type handles struct {
	exits   chan<- process.Exit
	port    windows.Handle // a completion port that queues the keys of ended waits
	done    chan struct{}
	running sync.WaitGroup

	mu      sync.Mutex
	lastKey uintptr
	waits   map[process.Identity]*wait // nil once closed
	keys    map[uintptr]*wait
}

// wait is one watched process. Its key is never reused, since the key may still be in
// the port's queue after Unwatch.
type wait struct {
	id                          process.Identity
	key                         uintptr
	port, process, registration windows.Handle
	pinner                      runtime.Pinner // the thread pool holds this struct's address
}

// New starts the back end, which reports to exits.
func New(exits chan<- process.Exit) (process.Backend, error) {
	port, err := windows.CreateIoCompletionPort(windows.InvalidHandle, 0, 0, 0)
	if err != nil {
		return nil, os.NewSyscallError("CreateIoCompletionPort", err)
	}
	h := &handles{
		exits: exits, port: port, done: make(chan struct{}),
		waits: map[process.Identity]*wait{}, keys: map[uintptr]*wait{},
	}
	h.running.Go(h.forward)
	return h, nil
}

func (h *handles) Watch(id process.Identity) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.waits == nil:
		return os.ErrClosed
	case h.waits[id] != nil:
		return nil
	case id.PID < 1 || uint64(id.PID) > math.MaxUint32:
		return process.ErrGone
	}
	handle, err := windows.OpenProcess(windows.SYNCHRONIZE|windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(id.PID))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return process.ErrGone
	} else if err != nil {
		return os.NewSyscallError("OpenProcess", err)
	}
	if err := h.add(id, handle); err != nil {
		_ = windows.CloseHandle(handle)
		return err
	}
	return nil
}

func (h *handles) add(id process.Identity, handle windows.Handle) error {
	// The open handle keeps the pid from being reused, so this inspects its process.
	switch info := process.Inspect(id.PID); {
	case info.Outlives(id):
		return process.ErrGone
	case info.State == process.Hidden && id.Start != 0:
		return errors.New("the process became hidden from us before its identity could be confirmed")
	}
	const executeOnlyOnce = 0x8
	h.lastKey++
	w := &wait{id: id, key: h.lastKey, port: h.port, process: handle}
	w.pinner.Pin(w)
	ok, _, err := registerWait.Call(uintptr(unsafe.Pointer(&w.registration)), uintptr(handle),
		onExit(), uintptr(unsafe.Pointer(w)), windows.INFINITE, executeOnlyOnce)
	if uint32(ok) == 0 {
		w.pinner.Unpin()
		return os.NewSyscallError(registerWait.Name, err)
	}
	h.waits[id], h.keys[w.key] = w, w
	return nil
}

// forward reports each wait that has ended, until Close posts the key 0.
func (h *handles) forward() {
	for {
		var (
			size uint32
			key  uintptr
			none *windows.Overlapped
		)
		if windows.GetQueuedCompletionStatus(h.port, &size, &key, &none, windows.INFINITE) != nil || key == 0 {
			return
		}
		now := time.Now()
		h.mu.Lock()
		w := h.keys[key]
		h.mu.Unlock()
		if w == nil {
			continue
		}
		select {
		case h.exits <- process.Exit{Identity: w.id, Backend: "handle", At: now, Status: func() process.Status { return h.status(key) }}:
		case <-h.done:
			return
		}
	}
}

func (h *handles) status(key uintptr) process.Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	var code uint32
	if w := h.keys[key]; w == nil || windows.GetExitCodeProcess(w.process, &code) != nil {
		return process.Status{}
	}
	return process.Status{Known: true, Code: int(code)}
}

func (h *handles) Unwatch(id process.Identity) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w := h.waits[id]; w != nil {
		delete(h.waits, id)
		delete(h.keys, w.key)
		w.cancel()
	}
}

// cancel waits for a running callback to return, then frees what the callback uses.
func (w *wait) cancel() {
	_, _, _ = unregisterWait.Call(uintptr(w.registration), uintptr(windows.InvalidHandle))
	w.pinner.Unpin()
	_ = windows.CloseHandle(w.process)
}

func (h *handles) Close() error {
	h.mu.Lock()
	waits := h.waits
	h.waits, h.keys = nil, nil
	h.mu.Unlock()
	if waits == nil {
		return nil
	}
	for _, w := range waits {
		w.cancel()
	}
	close(h.done)
	if err := windows.PostQueuedCompletionStatus(h.port, 0, 0, nil); err != nil {
		return os.NewSyscallError("PostQueuedCompletionStatus", err)
	}
	h.running.Wait()
	return os.NewSyscallError("CloseHandle", windows.CloseHandle(h.port))
}
