package child

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The lock holder is the command's parent. It keeps the lease's lock, even if the
// command closes its own descriptors. If a signal ends the command, it keeps the lock
// until every descendant has exited; as a subreaper it adopts them all. It sends hold
// two numbers: the command's pid, and later its wait status.

// startChild starts the paused child under a lock holder.
func (p *pausedChild) startChild(child *exec.Cmd, lock *os.File) error {
	if runtime.GOOS == "android" { // Android limits how many processes an app may have
		return p.startDirectly(child, lock)
	}
	reports, writeEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	becomeSubreaper() // so that we adopt the command if the lock holder is killed
	err = startLockHolder(child, writeEnd, lock)
	writeEnd.Close()
	if err != nil {
		reports.Close()
		return err
	}
	p.child, p.reports = child, reports
	var pid int32
	if binary.Read(reports, binary.NativeEndian, &pid) != nil {
		return errors.New("the command's process did not start")
	}
	p.process, err = os.FindProcess(int(pid))
	return err
}

func startLockHolder(child *exec.Cmd, reports, lock *os.File) error {
	args := []string{child.Path, lockHolderCommand}
	for _, file := range []*os.File{reports, lock} {
		fd, closeCopy, err := inherit(child, file)
		if err != nil {
			return err
		}
		defer closeCopy()
		args = append(args, fmt.Sprint(fd))
	}
	child.Args = slices.Concat(args, child.Args[1:])
	return child.Start()
}

func becomeSubreaper() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) } // emulators may lack it

func (p *pausedChild) readExit() ExitError {
	var status syscall.WaitStatus
	if binary.Read(p.reports, binary.NativeEndian, &status) != nil {
		_ = p.child.Wait()
		state, err := p.process.Wait()
		if err != nil {
			return ExitError{Code: 128 + int(syscall.SIGKILL), Err: fmt.Errorf("the lock holder was killed, and the command's exit status is lost: %w", err)}
		}
		status = state.Sys().(syscall.WaitStatus)
	}
	return exitOfStatus(status)
}

// holdLock is the lock holder's main function: __lock-holder REPORTS LOCK ARG..., where
// the ARGs are the paused child's. LOCK is 0 if there is none.
func holdLock(args []string) error {
	var reportFD, lockFD int
	if len(args) < 3 {
		return fmt.Errorf("%s: %w", lockHolderCommand, ErrHelperArguments)
	} else if _, err := fmt.Sscan(args[0]+" "+args[1], &reportFD, &lockFD); err != nil {
		return fmt.Errorf("%s: %w", lockHolderCommand, ErrHelperArguments)
	}
	becomeSubreaper()
	unix.CloseOnExec(reportFD)
	command, err := syscall.ForkExec(os.Args[0], slices.Concat(os.Args[:1], args[2:]), &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	if err != nil {
		return os.NewSyscallError("exec", err)
	}
	// This comes after the fork, or the command would inherit these settings. In a session of our
	// own, we survive a kill of the job's process group, and take no part in job control.
	signal.Ignore(append(relayed(), syscall.SIGPIPE)...)
	_, _ = unix.Setsid()
	_ = os.Chdir("/")
	closeInherited(lockFD)

	reports := os.NewFile(uintptr(reportFD), "reports")
	_ = binary.Write(reports, binary.NativeEndian, int32(command)) // hold may be dead
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WALL, nil)
		if errors.Is(err, syscall.ECHILD) {
			break
		} else if pid != command {
			continue
		}
		// hold kills us when it releases the lease. If the write fails, hold is dead, and we
		// keep the lock for the descendants only if a signal ended the command.
		if binary.Write(reports, binary.NativeEndian, status) != nil && !exitOfStatus(status).bySignal() {
			break
		}
		command = 0 // a descendant may get its pid
	}
	// Release the lock now, since the kernel would free our memory first when we exit. Then
	// delay the exit, so that it does not take CPU from the next holder.
	unix.Close(lockFD)
	time.Sleep(10 * time.Millisecond)
	return nil
}

// closeInherited closes every inherited descriptor except keep, or all of them if keep
// is 0. A reader of hold's output would otherwise see no EOF until we exit.
func closeInherited(keep int) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 && (fd != keep || keep == 0) {
			unix.Close(fd)
		}
	}
}
