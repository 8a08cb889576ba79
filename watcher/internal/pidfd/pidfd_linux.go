// Package pidfd is the back end of Linux.
package pidfd

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/watcher/process"
)

// pidfds holds a pidfd for each process in one epoll descriptor, which waits in
// Go's poller: no thread blocks, and nothing runs between exits.
type pidfds struct {
	exits   chan<- process.Exit
	epoll   *os.File
	epollFD int
	fdLimit int // descriptors from here up are left for reading records
	done    chan struct{}
	running sync.WaitGroup

	mu         sync.Mutex
	serial     int32
	fds        map[process.Identity]int32 // nil once closed
	registered map[int32]registration
}

// registration has a serial because its descriptor's number may be reused while an
// event for it is on its way from epoll.
type registration struct {
	id     process.Identity
	serial int32
}

// New starts the back end, which reports to exits.
func New(exits chan<- process.Exit) (process.Backend, error) {
	if err := probePidfd(); err != nil {
		return nil, fmt.Errorf("%w: pidfds need Linux 5.3 or Android 12, a seccomp profile that allows pidfd_open, and free descriptors", err)
	}
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil { // or Go would not poll it
		unix.Close(fd)
		return nil, os.NewSyscallError("fcntl", err)
	}
	p := &pidfds{
		exits: exits, epoll: os.NewFile(uintptr(fd), "epoll"), epollFD: fd,
		fdLimit: process.LastingDescriptors(),
		done:    make(chan struct{}),
		fds:     map[process.Identity]int32{}, registered: map[int32]registration{},
	}
	conn, err := p.epoll.SyscallConn()
	if err != nil {
		p.epoll.Close()
		return nil, err
	}
	p.running.Go(func() { _ = conn.Read(p.drain) }) // until Close
	return p, nil
}

// probePidfd lets package os make the first call, since only the runtime can
// survive the SIGSYS that Android before 12 answers it with.
func probePidfd() error {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	defer self.Release() //nolint:errcheck // it only closes our own handle
	return self.WithHandle(func(uintptr) {})
}

func (p *pidfds) Watch(id process.Identity) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fds == nil {
		return os.ErrClosed
	}
	if _, ok := p.fds[id]; ok {
		return nil
	}
	fd, err := unix.PidfdOpen(id.PID, 0)
	switch {
	case errors.Is(err, unix.ESRCH), errors.Is(err, unix.ENOENT), errors.Is(err, unix.EINVAL): // the last two mean that the pid is a thread's
		return process.ErrGone
	case err != nil:
		return os.NewSyscallError("pidfd_open", err)
	}
	if err := p.add(id, fd); err != nil {
		unix.Close(fd)
		return err
	}
	return nil
}

// Confirm watches the process, and reports whether it is running with id's start. Watch
// checks that, in add, for every identity that has a start.
func (p *pidfds) Confirm(id process.Identity) bool { return id.Start != 0 && p.Watch(id) == nil }

func (p *pidfds) add(id process.Identity, fd int) error {
	if fd >= p.fdLimit {
		return errors.New("too few descriptors are left; raise the limit (ulimit -n)")
	}
	// The process had this identity before pidfd_open. If it still has, the pidfd
	// refers to it and not to a later process with the same pid.
	switch info := process.Inspect(id.PID); {
	case info.Outlives(id):
		return process.ErrGone
	case info.State != process.Hidden:
	case hasExited(fd): // a hidden zombie
		return process.ErrGone
	case id.Start != 0:
		return errors.New("the process became hidden from us before its identity could be confirmed")
	}
	p.serial++
	if p.serial == 32 {
		p.growDescriptorTable(fd)
	}
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(fd), Pad: p.serial}
	if err := unix.EpollCtl(p.epollFD, unix.EPOLL_CTL_ADD, fd, &event); err != nil {
		return os.NewSyscallError("epoll_ctl", err)
	}
	p.fds[id], p.registered[int32(fd)] = int32(fd), registration{id, p.serial}
	return nil
}

// growDescriptorTable grows the descriptor table in one step. The kernel would double it
// repeatedly, and in a threaded process each doubling waits about 10 ms for an RCU grace period.
func (p *pidfds) growDescriptorTable(fd int) {
	if high, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, min(p.fdLimit, 1<<14-1)); err == nil {
		unix.Close(high)
	}
}

func hasExited(fd int) bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return err == nil && n == 1
}

// drain reports every ready pidfd. It returns false to wait for more.
func (p *pidfds) drain(epoll uintptr) bool {
	var events [64]unix.EpollEvent
	for {
		// A raw system call: this one cannot block, and an ordinary one would wake the runtime's
		// monitor thread.
		count, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, epoll, uintptr(unsafe.Pointer(&events)), uintptr(len(events)), 0, 0, 0)
		if errno == unix.EINTR {
			continue
		}
		n, now := int(count), time.Now()
		for _, event := range events[:max(n, 0)] {
			p.mu.Lock()
			r, ok := p.registered[event.Fd]
			p.mu.Unlock()
			if !ok || r.serial != event.Pad {
				continue
			}
			select {
			case p.exits <- process.Exit{Identity: r.id, Backend: "pidfd", At: now, Status: func() process.Status { return p.status(r.id) }}:
			case <-p.done:
				return true
			}
		}
		if n < len(events) {
			return false
		}
	}
}

// status finds a non-child's exit status: in /proc while it is a zombie, and in
// the pidfd once it is reaped (Linux 6.15).
func (p *pidfds) status(id process.Identity) process.Status {
	if s := p.statusFromPidfd(id); s.Known {
		return s
	}
	if info := process.Inspect(id.PID); info.Identity == id && info.Status.Known {
		return info.Status
	}
	return p.statusFromPidfd(id)
}

func (p *pidfds) statusFromPidfd(id process.Identity) process.Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	fd, ok := p.fds[id]
	if !ok || unix.IoctlPidfdInfo(int(fd), &info) != nil || info.Mask&unix.PIDFD_INFO_EXIT == 0 {
		return process.Status{}
	}
	return process.WaitStatus(uint32(info.Exit_code))
}

func (p *pidfds) Unwatch(id process.Identity) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if fd, ok := p.fds[id]; ok {
		delete(p.fds, id)
		delete(p.registered, fd)
		unix.Close(int(fd))
	}
}

func (p *pidfds) Close() error {
	p.mu.Lock()
	fds := p.fds
	p.fds, p.registered = nil, nil
	p.mu.Unlock()
	if fds == nil {
		return nil
	}
	close(p.done)
	err := p.epoll.Close()
	p.running.Wait()
	for _, fd := range fds {
		unix.Close(int(fd))
	}
	return err
}
