package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Trace is the system calls of a sidecar, as strace prints them. Each descriptor
// is followed by its path: getdents64(7</proc>, …).
type Trace struct {
	t      testing.TB
	strace *Job
	log    string
}

// StartTrace records the sidecar's system calls from now on. It needs root and strace.
func StartTrace(t testing.TB, w *Watch) *Trace {
	t.Helper()
	Need(t, Root, "strace")
	log := filepath.Join(TempDir(t), "trace")
	cmd := exec.Command("strace", "-f", "-y", "-e", "signal=none", "-o", log, "-p", strconv.Itoa(w.PID()))
	cmd.Env = []string{"LC_ALL=C"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	strace := StartJob(t, cmd)
	Eventually(t, "strace to attach", func() bool { return strings.Contains(strace.Stderr(), " attached") })
	return &Trace{t, strace, log}
}

// Calls returns the calls so far that match a regular expression.
func (tr *Trace) Calls(pattern string) (calls []string) {
	tr.t.Helper()
	text, err := os.ReadFile(tr.log)
	Must(tr.t, err)
	matches := regexp.MustCompile(pattern).MatchString
	// A call that another thread's call interrupted is printed in two parts.
	unfinished := map[string]string{}
	for line := range strings.Lines(string(text)) {
		thread, call, _ := strings.Cut(strings.TrimSpace(line), " ")
		if start, ok := strings.CutSuffix(call, " <unfinished ...>"); ok {
			unfinished[thread] = start
			continue
		}
		if _, rest, ok := strings.Cut(call, " resumed>"); ok {
			call = unfinished[thread] + rest
		}
		call = strings.TrimSpace(call)
		if matches(call) {
			calls = append(calls, call)
		}
	}
	return calls
}

// Await waits until n calls match a regular expression.
func (tr *Trace) Await(n int, pattern string) {
	tr.t.Helper()
	Eventually(tr.t, fmt.Sprintf("%d system calls like %s", n, pattern), func() bool { return len(tr.Calls(pattern)) >= n })
}

// Stop ends the recording. The sidecar runs on.
func (tr *Trace) Stop() {
	tr.t.Helper()
	Must(tr.t, tr.strace.Signal(syscall.SIGINT))
	tr.strace.Wait()
}
