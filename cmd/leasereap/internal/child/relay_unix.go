//go:build unix

package child

import (
	"os"
	"os/signal"
	"slices"

	"golang.org/x/sys/unix"
)

// relay passes our signals on to the command, but not one that was sent to our whole
// process group. The command has had that already, and many programs take a second
// Ctrl-C or SIGTERM as "stop without cleaning up".
type relay struct {
	signals <-chan os.Signal
	group   *groupListener // nil if there is no shell
	// askedToEnd is set once we know that the command received SIGTERM or SIGINT.
	askedToEnd bool
}

func newRelay() *relay {
	heard := relayed()
	if os.Getpid() == 1 {
		heard = slices.Concat(heard, jobControl)
	}
	return &relay{signals: catchSignals(), group: listenToGroup(heard)}
}

// awaitReady waits until the listener's shell has set its traps. Call it before the
// command starts.
func (r *relay) awaitReady() { r.group.catchUp() }

// during relays signals to the command until wait returns.
func (r *relay) during(command *os.Process, wait func()) {
	stops := make(chan os.Signal, len(jobControl))
	if os.Getpid() == 1 { // not earlier: the command must first inherit those that are ignored
		signal.Notify(stops, jobControl...)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		wait()
	}()
	for {
		var sig os.Signal
		select {
		case sig = <-r.signals:
		case sig = <-stops:
		case <-done:
			// A signal to the group may end the command before we have seen it.
			r.askedToEnd = r.askedToEnd || r.group.catchUp() && (r.group.take(unix.SIGTERM) || r.group.take(unix.SIGINT))
			return
		}
		r.askedToEnd = r.askedToEnd || sig == unix.SIGTERM || sig == unix.SIGINT
		if group, err := unix.Getpgid(command.Pid); !r.sentToGroup(sig) || err != nil || group != unix.Getpgrp() {
			_ = command.Signal(sig) // it may have just exited
		}
	}
}

func (r *relay) sentToGroup(sig os.Signal) bool {
	if r.group.catchUp() {
		return r.group.take(sig)
	}
	// With no listener, assume that a terminal's signal went to the whole group if we are in
	// the foreground.
	if sig != unix.SIGINT && sig != unix.SIGQUIT && sig != unix.SIGWINCH {
		return false
	}
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	foreground, err := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	return err == nil && foreground == unix.Getpgrp()
}

func (r *relay) close() { r.group.close() }
