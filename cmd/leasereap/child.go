package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// lookPath finds a command, or fails with the code that a shell would give.
func lookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil && !errors.Is(err, exec.ErrDot) { // the user's PATH is the user's choice
		return "", cannotRun(err)
	}
	return path, nil
}

const shell = "/bin/sh"

// asScript is the argv that runs a file with no #! line, as execvp(3) would.
func asScript(program string, argv []string) []string {
	return append([]string{"sh", program}, argv[1:]...)
}

func cannotRun(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitError{127, err}
	}
	return exitError{126, err}
}

// catchSignals catches the signals that are meant for the command. One that we
// were started ignoring, as under nohup, stays ignored for it too.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, sig := range relayed {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	return signals
}

// supervise relays signals to a started command, and returns its exit as ours.
func supervise(command *exec.Cmd, signals <-chan os.Signal) error {
	done := make(chan struct{})
	defer close(done)
	go func() {
		for {
			select {
			case sig := <-signals:
				relay(command.Process, sig)
			case <-done:
				return
			}
		}
	}()
	err := command.Wait()
	if command.ProcessState == nil {
		return err
	}
	if status := command.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return exitError{code: 128 + int(status.Signal())}
	}
	return exitError{code: command.ProcessState.ExitCode()}
}

// untilSignal returns a context that a signal ends, and a function that stops
// listening and returns the exit for that signal, if one came.
func untilSignal(signals <-chan os.Signal) (context.Context, func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() {
		defer cancel()
		for {
			select {
			case sig := <-signals:
				if code, fatal := signalCode(sig); fatal {
					result <- exitError{code: code}
					return
				}
			case <-ctx.Done():
				result <- nil
				return
			}
		}
	}()
	return ctx, func() error { cancel(); return <-result }
}
