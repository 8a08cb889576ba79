//go:build linux && !android

package watcher

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/watcher/process"
)

// feed is one stream of exit notices from the kernel, for any number of processes.
// It identifies them by pid alone and may lose notices, so an exitTracker has to
// confirm what it reports.
type feed interface {
	// add asks for notices about the pid, marked with the serial.
	add(pid int, serial uint64) error
	remove(pid int)
	// drain calls handle for each waiting notice, and reports whether any was lost.
	drain(handle func(notice)) (lost bool, err error)
	// ready becomes readable when drain has work.
	ready() pollable
	// Close ends a read of ready, and waits for it to return.
	Close() error
}

type pollable interface {
	SyscallConn() (syscall.RawConn, error)
	SetReadDeadline(time.Time) error
}

// notice says that a thread of a process with this pid has begun to exit.
type notice struct {
	pid    int
	status process.Status
	// serial is the latest that had been added for the pid when the thread exited.
	// It is 0 unless the thread is known to be the process's last.
	serial uint64
}

// needInitialNamespace fails in a child pid namespace, where a feed would report
// nothing, or pids that mean other processes here.
func needInitialNamespace() error {
	here, err := process.Here()
	if err != nil {
		return err
	}
	const initial = "pid:[4026531836]" // the same on every kernel
	if here.Namespace != "" && here.Namespace != initial {
		return errors.New("this is a child pid namespace, and the kernel reports exits by the host's pids: " +
			"share the host's pid namespace (docker run --pid=host), or use the pidfd back end")
	}
	return nil
}

var (
	errNoNotice   = errors.New("the exit of a test child was not reported")
	errNoticeLost = errors.New("the exit of a test child was lost in a flood of other events")
)

// selfTest checks that the feed reports the exit of a child of ours. A kernel may
// accept a subscription and then send nothing.
func selfTest(f feed) (err error) {
	for range 3 {
		if err = awaitChildExit(f); !errors.Is(err, errNoticeLost) {
			break
		}
	}
	return err
}

func awaitChildExit(f feed) error {
	conn, err := f.ready().SyscallConn()
	if err != nil {
		return err
	}
	pid, end, err := startChild()
	if err != nil {
		return fmt.Errorf("start a test child: %w", err)
	}
	err = f.add(pid, 0)
	defer f.remove(pid)
	end()
	if err != nil {
		return err
	}
	if err := f.ready().SetReadDeadline(time.Now().Add(2 * time.Second)); err != nil {
		return err
	}
	var seen, lost bool
	waited := conn.Read(func(uintptr) bool {
		lost, err = f.drain(func(n notice) { seen = seen || n.pid == pid })
		return seen || lost || err != nil
	})
	switch {
	case seen:
		return f.ready().SetReadDeadline(time.Time{})
	case lost:
		return errNoticeLost
	case errors.Is(waited, os.ErrDeadlineExceeded):
		return errNoNotice
	}
	return errors.Join(waited, err)
}

// startChild starts a process that waits until end is called, which also reaps it.
// The child needs no executable file and runs none of the host program's code.
func startChild() (pid int, end func(), err error) {
	resumeFD, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return 0, nil, os.NewSyscallError("eventfd", err)
	}
	pid, err = forkMasked(resumeFD)
	if err != nil {
		unix.Close(resumeFD)
		return 0, nil, err
	}
	return pid, func() {
		defer unix.Close(resumeFD)
		_, _ = unix.Write(resumeFD, []byte{7: 1})
		for {
			if _, err := unix.Wait4(pid, nil, unix.WALL, nil); !errors.Is(err, unix.EINTR) {
				return
			}
		}
	}, nil
}

// forkMasked forks with every signal blocked, since a handler would enter a Go
// runtime that has lost its other threads.
func forkMasked(resumeFD int) (int, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, before unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return 0, os.NewSyscallError("sigprocmask", err)
	}
	defer unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) //nolint:errcheck // the same call has just worked
	// The timeout ends a child whose parent has died.
	pid, errno := fork(&unix.PollFd{Fd: int32(resumeFD), Events: unix.POLLIN}, &unix.Timespec{Sec: 10})
	if errno != 0 {
		return 0, os.NewSyscallError("clone", errno)
	}
	return int(pid), nil
}

// fork returns only in the parent. The child shares our table of descriptors, so
// it keeps no closed file or lock alive. It has no exit signal, so the host
// program gets no SIGCHLD and its own wait(2) does not see it.
//
//go:nosplit
//go:norace
//go:nocheckptr
func fork(resumeFD *unix.PollFd, timeout *unix.Timespec) (uintptr, syscall.Errno) {
	first, second := uintptr(unix.CLONE_FILES), uintptr(0)
	if runtime.GOARCH == "s390x" { // takes the stack before the flags
		first, second = second, first
	}
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, first, second, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(resumeFD)), 1, uintptr(unsafe.Pointer(timeout)), 0, 0, 0)
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}
