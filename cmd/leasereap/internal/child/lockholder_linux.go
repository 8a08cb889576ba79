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

// The lock holder is the command's parent. It keeps the lease's lock for a command
// that has closed its descriptors and, if a signal ends that, for every descendant:
// as a subreaper it adopts them all. It reports two numbers to hold: the command's
// pid, and then its wait status.

// startChild starts the paused child under a lock holder.
func (p *pausedChild) startChild(child *exec.Cmd, lock *os.File) error {
	if runtime.GOOS == "android" { // it limits an app's processes
		return p.startDirectly(child, lock)
	}
	reports, writeEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	becomeSubreaper() // so that the command is ours if the lock holder is killed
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
	// Only now, as the command inherits all of this. In a session of our own, we
	// survive a kill of the job's group, and play no part in job control.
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
		// hold ends us if it releases the lease. If it is dead, we have to decide.
		if binary.Write(reports, binary.NativeEndian, status) != nil && !exitOfStatus(status).bySignal() {
			break
		}
		command = 0 // a descendant may get its pid
	}
	// Release the lock now, since an exit does so only after freeing our memory.
	// Then delay that work, so that it does not take CPU from the next holder.
	unix.Close(lockFD)
	time.Sleep(10 * time.Millisecond)
	return nil
}

// closeInherited closes all that came through exec but one descriptor. A reader of
// hold's output would otherwise wait for us.
func closeInherited(keep int) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 && (fd != keep || keep == 0) {
			unix.Close(fd)
		}
	}
}
