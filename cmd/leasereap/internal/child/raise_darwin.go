package child

import (
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const otherDumping = unix.SIGEMT

// raiseWithDefaultAction kills this process with sig, but only for the signals that end
// a Go program without a goroutine dump.
func raiseWithDefaultAction(sig syscall.Signal) {
	if sig == unix.SIGHUP || sig == unix.SIGINT || sig == unix.SIGTERM || sig == unix.SIGKILL {
		signal.Reset(sig)
		_ = unix.Kill(unix.Getpid(), sig)
		time.Sleep(time.Second / 10) // the signal may go to another thread, so give it time
	}
}
