package rig

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	isolatedEnv    = "LEASEREAP_TEST_ISOLATED"
	containerFlags = unix.CLONE_NEWPID | unix.CLONE_NEWNS
)

// Isolate runs body in a new copy of the test binary, as pid 1 of fresh pid and
// mount namespaces. There it may mount and choose pids, the clock has no drift,
// and no other test's processes show. The copy repeats whatever the test did
// before, so call Isolate first, and once.
func Isolate(t *testing.T, body func()) {
	t.Helper()
	isolate(t, 0, body)
}

// IsolateFor is [Isolate] for a body that may take span longer, and whose log is
// always shown.
func IsolateFor(t *testing.T, span time.Duration, body func()) {
	t.Helper()
	if log := isolate(t, span, body); log != nil {
		t.Logf("%s", log)
	}
}

func isolate(t *testing.T, span time.Duration, body func()) (log []byte) {
	t.Helper()
	if isolated() {
		spareThreads()
		StartOwnerIn(t, Sandbox{}).Kill() // The first start of a process also forks a probe, which would take a chosen pid.
		body()
		return nil
	}
	levels := strings.Split(t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	// The temporary folder is ours, so that it goes even if the copy crashes.
	env := append(os.Environ(), isolatedEnv+"=1", binEnv+"="+Binary(t), "TMPDIR="+TempDir(t))
	out, err := Sandbox{Container: true}.command(t, env, self(),
		"-test.v", "-test.timeout="+(span+4*patience).String(), "-test.run="+strings.Join(levels, "/")).CombinedOutput()
	ended := func(how string) bool { return bytes.Contains(out, []byte("--- "+how+": "+t.Name()+" (")) }
	// Indented, so that go test does not take the copy's lines for its own.
	log = bytes.ReplaceAll(append([]byte("\n"), out...), []byte("\n"), []byte("\n| "))
	switch {
	case err == nil && ended("SKIP"):
		t.Skipf("in its namespace:%s", log)
	case err != nil || !ended("PASS"):
		t.Fatalf("in its namespace: %v%s", err, log)
	}
	return log
}

func isolated() bool { return os.Getenv(isolatedEnv) != "" && os.Getpid() == 1 }

func mustBeIsolated(t testing.TB) {
	t.Helper()
	if !isolated() && !InGuest() {
		t.Fatal("this would change the host: call it inside rig.Isolate")
	}
}

// spareThreads stocks the runtime with idle threads. One that it started
// between setNextPID and the fork would take the chosen pid for good.
func spareThreads() {
	const n = 16
	var locked, done sync.WaitGroup
	locked.Add(n)
	for range n {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
}

// probeNamespaces finds out whether root may make namespaces: in an ordinary
// container it may not.
var probeNamespaces = sync.OnceValue(func() error {
	cmd := exec.Command(self())
	cmd.Env = []string{roleEnv + "=owner"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: containerFlags}
	return cmd.Run()
})

func needNamespaces(t testing.TB) {
	t.Helper()
	if err := probeNamespaces(); err != nil {
		Lacking(t, fmt.Sprintf("the right to make namespaces (%v)", err))
	}
}

// mountOwnProc cuts a new mount namespace off from its parent, and gives it
// the /proc of the new pid namespace.
func mountOwnProc() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	return nil
}

// Mount is mount(2) for an isolated test. The mount ends with the namespace.
func Mount(t testing.TB, source, target, fstype string, flags uintptr, options string) {
	t.Helper()
	mustBeIsolated(t)
	if err := unix.Mount(source, target, fstype, flags, options); err != nil {
		t.Fatalf("mount %s on %s: %v", source, target, err)
	}
}

// Unmount is a plain umount(2) for an isolated test. It waits while the mount is busy.
func Unmount(t testing.TB, target string) {
	t.Helper()
	mustBeIsolated(t)
	Eventually(t, target+" not to be busy", func() bool {
		err := unix.Unmount(target, 0)
		if !errors.Is(err, unix.EBUSY) {
			Must(t, err)
		}
		return err == nil
	})
}

// HidePIDs hides other uids' processes in an isolated test, as Android does.
func HidePIDs(t testing.TB) {
	t.Helper()
	Mount(t, "proc", "/proc", "proc", 0, "hidepid=2")
}

// StartOwnerAt starts an owner with the given free pid, in an isolated test.
// Choose one above 1000: the rig keeps the low ones for everything else.
func StartOwnerAt(t testing.TB, pid int, in Sandbox) *Owner {
	t.Helper()
	mustBeIsolated(t)
	// Start times count 10 ms ticks, and must differ from the last holder's.
	time.Sleep(20 * time.Millisecond)
	Must(t, setNextPID(pid))
	o := StartOwnerIn(t, in)
	Must(t, setNextPID(2))
	if o.PID != pid {
		t.Fatalf("asked for pid %d, got %d", pid, o.PID)
	}
	return o
}

func setNextPID(pid int) error {
	return os.WriteFile("/proc/sys/kernel/ns_last_pid", []byte(strconv.Itoa(pid-1)), 0)
}
