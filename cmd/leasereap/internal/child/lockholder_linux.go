package child

import (
	"github.com/leasereap/leasereap/cmd/leasereap/internal/child/early"

	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// This is hold's side of the lock holder, which is in package early.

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
	args := []string{child.Path, early.LockHolder}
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
