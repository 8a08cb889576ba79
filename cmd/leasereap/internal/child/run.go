// Package child runs the command of `run` and `hold` as a shell would: it relays
// signals and passes on the exit code. It also has the helper processes that keep
// a lease held if hold is killed, and reaps orphans when we are pid 1.
package child

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"

	"github.com/leasereap/leasereap/leases/system"
)

// RunWhenReady runs argv in the foreground when prepare calls run, and returns an
// ExitError. Until then a signal cancels ctx; afterwards it goes to the command.
// prepare must either call run once and return nil after it, or return an error.
func RunWhenReady(argv []string, prepare func(ctx context.Context, run func()) error) error {
	program, err := lookPath(argv[0])
	if err != nil {
		return err
	}
	ctx, stopListening := untilSignal(catchSignals())
	var command *exec.Cmd
	var notStarted error
	err = prepare(ctx, func() {
		relay := newRelay()
		defer relay.close()
		relay.awaitReady()
		notStarted = stopListening()
		if notStarted != nil {
			return
		}
		command, notStarted = startForeground(program, argv)
		if notStarted == nil {
			relay.during(command.Process, func() { awaitExit(command) })
		}
	})
	switch {
	case err != nil:
		return cmp.Or(stopListening(), err)
	case notStarted != nil:
		return notStarted
	default:
		return exitOf(command)
	}
}

// lookPath finds a command, or fails with the code that a shell would give.
func lookPath(name string) (string, error) {
	path, err := system.LookPath(name)
	if err != nil && !errors.Is(err, exec.ErrDot) { // allow "." in PATH, as a shell does
		return "", cannotRun(err)
	}
	return path, nil
}

func startForeground(program string, argv []string) (*exec.Cmd, error) {
	command := &exec.Cmd{Path: program, Args: argv, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if err := system.Adapt(command).Start(); errors.Is(err, syscall.ENOEXEC) && program != shell {
		return startForeground(shell, asScript(program, argv))
	} else if err != nil {
		return nil, cannotRun(err)
	}
	return command, nil
}

const shell = "/bin/sh"

// asScript is the argv that runs a file with no #! line, as execvp(3) would.
func asScript(program string, argv []string) []string {
	return append([]string{"sh", program}, argv[1:]...)
}
