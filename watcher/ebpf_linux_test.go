//go:build linux && !android

package watcher

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/watcher/process"
)

const bigOwnerVariable = "LEASEREAP_TEST_BIG_OWNER"

// The test binary doubles as an owner that takes a long time to exit.
func init() {
	if os.Getenv(bigOwnerVariable) == "" {
		return
	}
	memory, err := unix.Mmap(-1, 0, 256<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		panic(err)
	}
	_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) // huge pages are freed too quickly
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	fmt.Println()
	time.Sleep(10 * time.Minute)
	os.Exit(1)
}

// startBigOwner returns a process that holds a flock, and a probe of that lock.
func startBigOwner(t *testing.T) (id process.Identity, held func() bool) {
	t.Helper()
	lock, err := os.Create(filepath.Join(t.TempDir(), "lock"))
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	probe, err := os.Open(lock.Name())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { probe.Close() })
	cmd := exec.Command("/proc/self/exe")
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), bigOwnerVariable+"=1"), []*os.File{lock}
	out, err := cmd.StdoutPipe()
	if err := errors.Join(err, unix.Flock(int(lock.Fd()), unix.LOCK_EX)); err != nil {
		t.Fatal(err)
	}
	id = startOwned(t, cmd)
	if _, err := out.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	return id, func() bool { return unix.Flock(int(probe.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil }
}

// heldAtExit reports whether, in any of five tries, a big owner still had its
// flock when its exit was reported.
func heldAtExit(t *testing.T, o Options) bool {
	exits := make(chan process.Exit, 1)
	backend, err := newEBPF(exits, o)
	needFeed(t, err)
	defer backend.Close()
	for range 5 {
		id, held := startBigOwner(t)
		if err := backend.Watch(id); err != nil {
			t.Fatal(err)
		}
		if !held() {
			t.Fatal("the live owner has no lock")
		}
		checkOnlyExit(t, exits, id)
		if held() {
			return true
		}
	}
	return false
}

func TestEBPFWaitsForLocksToBeReleased(t *testing.T) {
	if heldAtExit(t, Options{}) {
		t.Error("an exit was reported while the owner held its flock")
	}
}

func TestEBPFEarlyDoesNotWaitForLocks(t *testing.T) {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name)
	if _, err := fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor); err != nil {
		t.Fatal(err)
	}
	if major < 7 {
		t.Skipf("Linux %d.%d may release locks before it reaches the tracepoint", major, minor)
	}
	if !heldAtExit(t, Options{Early: true}) {
		t.Error("no exit was reported before the owner's flock was released")
	}
}

// Such a process is past the tracepoint, but still looks alive.
func TestEBPFHearsAProcessThatIsExitingAlready(t *testing.T) {
	f, err := openTracepoint(1)
	needFeed(t, err)
	tracker, exits := startTracker(t, f, false)
	id, held := startBigOwner(t)
	killOwned(t, id)
	for !process.Exiting(id.PID) {
		time.Sleep(100 * time.Microsecond)
	}
	if err := tracker.Watch(id); err == nil {
		if exit := nextExit(t, exits); exit.Identity != id || exit.Unsure {
			t.Fatalf("unexpected %+v", exit)
		}
	} else if !errors.Is(err, process.ErrGone) {
		t.Fatal(err)
	}
	if held() {
		t.Error("the owner still holds its flock")
	}
}

func TestEBPFRecoversFromDrops(t *testing.T) {
	f, err := openTracepoint(1)
	needFeed(t, err)
	checkLossRecovery(t, f, os.Getpagesize()/24+30)
}
