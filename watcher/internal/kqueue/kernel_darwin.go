package kqueue

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/watcher/process"
)

// kevent is unix.Kevent_t with a serial in place of the Udata pointer. A number must not
// be stored in a pointer field, which the garbage collector would follow.
type kevent struct {
	ident  uint64
	filter int16
	flags  uint16
	fflags uint32
	data   int64
	serial uint64
}

var _ [unsafe.Sizeof(unix.Kevent_t{})]byte = [unsafe.Sizeof(kevent{})]byte{}

func asKevents(list []kevent) []unix.Kevent_t {
	return unsafe.Slice((*unix.Kevent_t)(unsafe.Pointer(unsafe.SliceData(list))), len(list))
}

type kernel struct{ fd int }

// Open makes a real kqueue.
func Open() (Kernel, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Kqueue()
	if err != nil {
		return nil, os.NewSyscallError("kqueue", err)
	}
	unix.CloseOnExec(fd)
	k := kernel{fd}
	if err := k.change(kevent{filter: unix.EVFILT_USER, flags: unix.EV_ADD}); err != nil {
		k.Close()
		return nil, os.NewSyscallError("kevent", err)
	}
	return k, nil
}

func (k kernel) change(e kevent) error {
	_, err := unix.Kevent(k.fd, asKevents([]kevent{e}), nil, nil)
	return err
}

func (k kernel) Add(pid int, serial uint64, status bool) error {
	e := kevent{ident: uint64(pid), filter: unix.EVFILT_PROC, flags: unix.EV_ADD | unix.EV_ONESHOT, fflags: unix.NOTE_EXIT, serial: serial}
	if status {
		e.fflags |= unix.NOTE_EXITSTATUS
	}
	return k.change(e)
}

func (k kernel) Delete(pid int) {
	_ = k.change(kevent{ident: uint64(pid), filter: unix.EVFILT_PROC, flags: unix.EV_DELETE}) // it may have fired
}

func (k kernel) Wait() ([]Event, error) {
	var list [64]kevent
	n, err := unix.Kevent(k.fd, nil, asKevents(list[:]), nil)
	if errors.Is(err, unix.EINTR) {
		return nil, nil
	} else if err != nil {
		return nil, os.NewSyscallError("kevent", err)
	}
	var events []Event
	for _, e := range list[:n] {
		switch {
		case e.filter == unix.EVFILT_USER:
			return nil, os.ErrClosed
		case e.fflags&unix.NOTE_EXIT != 0:
			event := Event{PID: int(e.ident), Serial: e.serial}
			if e.fflags&unix.NOTE_EXITSTATUS != 0 {
				event.Status = process.WaitStatus(uint32(e.data))
			}
			events = append(events, event)
		}
	}
	return events, nil
}

func (k kernel) Interrupt() {
	_ = k.change(kevent{filter: unix.EVFILT_USER, fflags: unix.NOTE_TRIGGER})
}

func (k kernel) Close() error               { return unix.Close(k.fd) }
func (kernel) Inspect(pid int) process.Info { return process.Inspect(pid) }
