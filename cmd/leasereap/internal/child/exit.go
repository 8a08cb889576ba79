package child

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"syscall"
)

// ExitError is the exit code that a shell would give for a command: its own,
// 128+N for signal N, or 126 or 127 if it could not be run. The code may be 0.
type ExitError struct {
	Code int
	// Signal is the signal that ended the command, or 0.
	Signal syscall.Signal
	// Err is why the command could not be run, or nil.
	Err error
}

func (e ExitError) Error() string {
	if e.Err != nil {
		return e.Err.Error()
	}
	return fmt.Sprint("exit status ", e.Code)
}

func cannotRun(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return ExitError{Code: 127, Err: err}
	}
	return ExitError{Code: 126, Err: err}
}

// bySignal reports whether a signal ended the command. It goes by the exit code, so it
// is also true for a shell or launcher that exits with 128+N after its child was killed.
func (e ExitError) bySignal() bool {
	const lastSignal = 64
	return e.Code > 128 && e.Code <= 128+lastSignal
}

func endedBy(sig syscall.Signal) ExitError { return ExitError{Code: 128 + int(sig), Signal: sig} }

// exitOf waits for a command, reaps it, and returns how it ended.
func exitOf(command *exec.Cmd) ExitError {
	if err := command.Wait(); command.ProcessState == nil {
		return ExitError{Code: 1, Err: err}
	}
	return exitOfStatus(command.ProcessState.Sys().(syscall.WaitStatus))
}

func exitOfStatus(status syscall.WaitStatus) ExitError {
	if status.Signaled() {
		return endedBy(status.Signal())
	}
	return ExitError{Code: status.ExitStatus()}
}
