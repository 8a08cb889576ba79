package rig

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// InGuest reports whether this is the virtual machine of test/rigs/kernel.sh.
// It goes by the kernel's command line, which no stray variable can set.
func InGuest() bool {
	line, _ := os.ReadFile("/proc/cmdline")
	return slices.Contains(strings.Fields(string(line)), "leasereap.guest=1")
}

// NeedGuest gives up on the test outside that machine. Inside, a test that is
// not parallel may step the clock, and choose pids as an isolated one does.
func NeedGuest(t testing.TB) {
	t.Helper()
	if !InGuest() {
		Lacking(t, "a machine of its own (make test-kernel)")
	}
	spareThreads()
	DeadOwner(t) // As in Isolate.
}

// StepClock moves the guest's wall clock by whole seconds until the test ends.
func StepClock(t testing.TB, by time.Duration) {
	t.Helper()
	if !InGuest() {
		t.Fatal("this would change the host's clock")
	}
	step := func(by time.Duration) {
		before := time.Now()
		_, err := unix.Adjtimex(&unix.Timex{Modes: unix.ADJ_SETOFFSET, Time: unix.NsecToTimeval(int64(by))})
		Must(t, err)
		after := time.Now()
		if moved := after.Round(0).Sub(before.Round(0)) - after.Sub(before); (moved - by).Abs() > time.Minute {
			t.Fatalf("the clock moved by %v, want %v", moved, by)
		}
	}
	step(by)
	t.Cleanup(func() { step(-by) })
}
