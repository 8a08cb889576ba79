package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Tricks that make a living process look dead to a careless observer.
const (
	// ZombieName takes a name that reads as the state Z in /proc/PID/stat.
	ZombieName Trick = "zombie-name"
	// EndMainThread leaves the main thread a zombie while the others run on.
	EndMainThread Trick = "end-main-thread"
	// ExecFromThread execs from a second thread, which ends the main one.
	ExecFromThread Trick = "exec-from-thread"
	// NonDumpable hides the process even from its own uid, under hidepid.
	NonDumpable Trick = "non-dumpable"
)

func init() {
	tricks[ZombieName] = func(chan<- func()) error {
		return os.WriteFile("/proc/self/comm", []byte("a) Z 1\n) Z 1 1"), 0)
	}
	tricks[EndMainThread] = endMainThread
	// The new program's greeting serves as the reply.
	tricks[ExecFromThread] = func(chan<- func()) error { return syscall.Exec(self(), os.Args, os.Environ()) }
	tricks[NonDumpable] = func(chan<- func()) error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
}

func endMainThread(mainThread chan<- func()) error {
	// To the runtime this is a system call that never returns.
	mainThread <- func() { _, _, _ = unix.Syscall(unix.SYS_EXIT, 0, 0, 0) }
	for {
		if state, err := statField("self", statState); err != nil || state == "Z" {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

// Zombify kills the owner and leaves it unreaped.
func (o *Owner) Zombify() {
	o.t.Helper()
	signalAndWait(o.t, o.cmd.Process, unix.SIGKILL, unix.WEXITED)
}

// Freeze stops the owner with SIGSTOP.
func (o *Owner) Freeze() {
	o.t.Helper()
	signalAndWait(o.t, o.cmd.Process, unix.SIGSTOP, unix.WSTOPPED)
}

// Frozen keeps the sidecar stopped with SIGSTOP while meanwhile runs.
func (w *Watch) Frozen(meanwhile func()) {
	w.t.Helper()
	signalAndWait(w.t, w.cmd.Process, unix.SIGSTOP, unix.WSTOPPED)
	meanwhile()
	Must(w.t, w.cmd.Process.Signal(unix.SIGCONT))
}

// signalAndWait returns once all of a child's threads have reached the state.
func signalAndWait(t testing.TB, child *os.Process, sig syscall.Signal, state int) {
	t.Helper()
	Must(t, child.Signal(sig))
	err := error(unix.EINTR)
	for err == syscall.EINTR { //nolint:errorlint // A bare errno.
		err = unix.Waitid(unix.P_PID, child.Pid, new(unix.Siginfo), state|unix.WNOWAIT, nil)
	}
	Must(t, err)
}

// ContextSwitches counts the times that any of the sidecar's threads has left
// a CPU.
func (w *Watch) ContextSwitches() int {
	w.t.Helper()
	return ContextSwitches(w.t, w.cmd.Process.Pid)
}

// ContextSwitches counts the times that any thread of a process has left a CPU.
func ContextSwitches(t testing.TB, pid int) int {
	t.Helper()
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	total := 0
	for _, path := range threads {
		status, err := os.ReadFile(path)
		Must(t, err)
		for line := range strings.Lines(string(status)) {
			if _, count, ok := strings.Cut(line, "voluntary_ctxt_switches:"); ok {
				n, err := strconv.Atoi(strings.TrimSpace(count))
				Must(t, err)
				total += n
			}
		}
	}
	if total == 0 {
		t.Fatal("/proc shows no context switches for the process")
	}
	return total
}
