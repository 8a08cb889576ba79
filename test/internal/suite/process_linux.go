package suite

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// SignalState is a process's run state and its pending signals. While it is
// stopped, any signal changes one of them.
func SignalState(t *testing.T, pid int) []string {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	rig.Must(t, err)
	return regexp.MustCompile(`(?m)^(State|SigPnd|ShdPnd):.*`).FindAllString(string(status), -1)
}

// AwaitQuiet fails unless the process comes to rest.
func AwaitQuiet(t *testing.T, pid int) {
	t.Helper()
	count, since := 0, time.Now()
	rig.Eventually(t, "1.5 s with no context switch", func() bool {
		time.Sleep(100 * time.Millisecond)
		if n := rig.ContextSwitches(t, pid); n != count {
			count, since = n, time.Now()
		}
		return time.Since(since) > 1500*time.Millisecond
	})
}

// HasOpen reports whether the process has a file open whose path starts so.
func HasOpen(pid int, prefix string) bool {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return slices.ContainsFunc(descriptors, func(descriptor string) bool {
		file, _ := os.Readlink(descriptor)
		return strings.HasPrefix(file, prefix)
	})
}

// AwaitPinned waits until a sidecar with the pidfd back end watches a process.
func AwaitPinned(t *testing.T, w *rig.Watch, pid int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint("the sidecar to watch ", pid), func() bool {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", w.PID()))
		return slices.ContainsFunc(descriptors, func(path string) bool {
			text, _ := os.ReadFile(path)
			return strings.Contains(string(text), fmt.Sprintf("\nPid:\t%d\n", pid))
		})
	})
}
