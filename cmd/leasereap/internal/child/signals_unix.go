//go:build unix

package child

import (
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

var (
	// notRelayed are the signals that cannot be caught, or that may be meant for us: those
	// caused by our children, writes and file leases, or used by Go and the C library.
	notRelayed = []syscall.Signal{unix.SIGKILL, unix.SIGSTOP, unix.SIGCHLD, unix.SIGPIPE, unix.SIGIO, unix.SIGURG, unix.SIGPROF, 32, 33, 34}
	// jobControl is relayed only by pid 1, which cannot be stopped. Elsewhere we stop
	// with the job, as the shell expects.
	jobControl = []os.Signal{unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGCONT}
	// dumping are the signals that Go answers with a dump of its goroutines.
	dumping = []os.Signal{unix.SIGQUIT, unix.SIGILL, unix.SIGTRAP, unix.SIGABRT, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSYS, otherDumping}
)

// relayed lists the signals that go to the command.
func relayed() (signals []os.Signal) {
	last := syscall.Signal(64)
	if runtime.GOOS == "darwin" {
		last = 31
	}
	for sig := syscall.Signal(1); sig <= last; sig++ {
		if !slices.Contains(notRelayed, sig) && !slices.Contains(jobControl, os.Signal(sig)) && !mayBeOurLimit(sig) {
			signals = append(signals, sig)
		}
	}
	return signals
}

// mayBeOurLimit reports whether sig could mean that this process exceeded its own limit
// on CPU time or file size.
func mayBeOurLimit(sig syscall.Signal) bool {
	resource, forLimit := map[syscall.Signal]int{unix.SIGXCPU: unix.RLIMIT_CPU, unix.SIGXFSZ: unix.RLIMIT_FSIZE}[sig]
	var limit unix.Rlimit
	return forLimit && unix.Getrlimit(resource, &limit) == nil && limit.Cur != unix.RLIM_INFINITY
}

// ends reports whether a signal ends us if it comes before the command runs.
func ends(sig os.Signal) (number syscall.Signal, fatal bool) {
	return sig.(syscall.Signal), sig != unix.SIGWINCH && unix.SignalName(sig.(syscall.Signal)) != "SIGINFO"
}

// EndBy ends this process by the signal, so that a shell sees what ended the command.
// It returns if that cannot be done, as in pid 1.
func EndBy(sig syscall.Signal) {
	if os.Getpid() != 1 {
		raiseWithDefaultAction(sig)
	}
}

// EndQuietlyOnSignals makes SIGQUIT and the like end this process without a goroutine dump.
func EndQuietlyOnSignals() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, dumping...)
	go func() {
		sig := (<-signals).(syscall.Signal)
		EndBy(sig)
		os.Exit(endedBy(sig).Code)
	}()
}
