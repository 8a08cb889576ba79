//go:build rig

package programs

import (
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// Helpers for the tests that run leasereap beside a real server.

// withEachGrace runs body on a private machine, once with the default grace and
// once with none. grace is a line for a source's table.
func withEachGrace(t *testing.T, body func(t *testing.T, cli *rig.CLI, grace string)) {
	for name, grace := range map[string]string{"default grace": "", "no grace": `grace = "0s"`} {
		t.Run(name, func(t *testing.T) {
			parallelUnlessIsolated(t)
			rig.Isolate(t, func() { body(t, privateMachine(t), grace) })
		})
	}
}

// parallelUnlessIsolated leaves the isolated copy of a test serial, because
// privateMachine calls t.Setenv there.
func parallelUnlessIsolated(t *testing.T) {
	if os.Getpid() != 1 {
		t.Parallel()
	}
}

// runProgram runs a real program to its end. A daemon that it leaves becomes a
// child of the isolated test, and ends with it.
func runProgram(t *testing.T, cli *rig.CLI, name string, args ...string) {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Dir, cmd.Stderr = []string{"HOME=" + cli.Home}, cli.Home, os.Stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("%v: %v", cmd, err)
	}
}

// awaitChild waits for a child to exit, and reaps it.
func awaitChild(t *testing.T, pid int) {
	t.Helper()
	rig.Eventually(t, "the exit of "+strconv.Itoa(pid), func() bool {
		reaped, _ := unix.Wait4(pid, nil, unix.WNOHANG, nil)
		return reaped == pid
	})
}

// askServer returns all that a server answers before it hangs up, or "".
func askServer(socket, request string) string {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return ""
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	_, _ = io.WriteString(conn, request)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

// pidInFile returns the pid in a pid file, or 0.
func pidInFile(path string) int {
	text, _ := os.ReadFile(path)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid
}

func wantPIDFile(t *testing.T, path string, pid int) {
	t.Helper()
	if got := pidInFile(path); got != pid {
		t.Fatalf("%s names %d (0 if it is gone), want the live %d", path, got, pid)
	}
}

// wantFreedAfter waits for the event that frees the pid file of this process.
func wantFreedAfter(t *testing.T, w *rig.Watch, path string, pid int) {
	t.Helper()
	rig.Eventually(t, "the event for "+path, func() bool {
		freed := w.Events().Matching(rig.Reclaimed, path)
		return len(freed) > 0 && freed[len(freed)-1].Process.PID == pid
	})
	if rig.Exists(path) {
		t.Errorf("%s is still there after its event", path)
	}
}

func wantNoFailure(t *testing.T, events rig.Events) {
	t.Helper()
	if failed := events.Matching(rig.Failed, ""); len(failed) > 0 {
		t.Errorf("the sidecar failed:\n%v", failed)
	}
}
