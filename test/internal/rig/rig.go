// Package rig runs the leasereap binary against real processes and files.
//
// Every helper process is the test binary itself, started again in a role, so
// a cross-compiled suite needs no shell and no other program. A package that
// uses the rig must call [Main] from its TestMain.
//
// The environment can set:
//
//	LEASEREAP_BIN           the binary to test, instead of building one; every uid must be able to run it
//	LEASEREAP_TEST_BACKEND  the only back end that [EachBackend] tries
//	CI=true                 fail where a test would skip for want of root or a tool
package rig

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	binEnv     = "LEASEREAP_BIN"
	backendEnv = "LEASEREAP_TEST_BACKEND"
	roleEnv    = "LEASEREAP_TEST_ROLE"

	// patience bounds every wait. Only a failing test uses it up. It is shorter
	// than the sidecar's 60 s safety pass, so that pass cannot rescue a test.
	patience = 30 * time.Second
)

// roles are the programs that the test binary can be instead of a test.
var roles = map[string]func() error{"owner": serveOwner}

func init() {
	// Some roles act on the main thread, and only init can claim it.
	if os.Getenv(roleEnv) != "" {
		runtime.LockOSThread()
	}
}

// Main runs the tests, or the role that this process was started for.
func Main(m *testing.M) {
	if role := os.Getenv(roleEnv); role != "" {
		exitRole(roles[role]())
	}
	// These tests mostly wait, so the default of one for each core is too few.
	_ = flag.Set("test.parallel", "8")
	code := m.Run()
	if buildDir != "" {
		_ = os.RemoveAll(buildDir)
	}
	os.Exit(code)
}

func exitRole(err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Getenv(roleEnv), err)
		os.Exit(1)
	}
	os.Exit(0)
}

var (
	buildDir  string
	buildOnce = sync.OnceValues(build)
)

// Binary returns the path of the leasereap under test.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildOnce()
	Must(t, err)
	return path
}

func build() (string, error) {
	if path := os.Getenv(binEnv); path != "" {
		return filepath.Abs(path)
	}
	gomod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module (or set %s): %w", binEnv, err)
	}
	root := filepath.Dir(strings.TrimSpace(string(gomod)))
	noteSources(root)
	buildDir, err = sharedTempDir()
	if err != nil {
		return "", err
	}
	race, cgo := "-race=false", "CGO_ENABLED=0"
	if racing() {
		race, cgo = "-race", "CGO_ENABLED=1"
	}
	cmd := exec.Command("go", "build", race, "-buildvcs=false", "-o", buildDir, "./cmd/leasereap")
	cmd.Dir, cmd.Env = root, append(os.Environ(), cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build leasereap: %w\n%s", err, out)
	}
	return exec.LookPath(filepath.Join(buildDir, "leasereap"))
}

// racing reports whether the tests run under the race detector.
func racing() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// noteSources lists the module's folders. go test keys its cache on what a
// test opens, and would otherwise replay a pass after the product has changed.
func noteSources(root string) {
	_ = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && path != root && strings.HasPrefix(d.Name(), ".") {
			return filepath.SkipDir
		}
		return nil
	})
}

// TempDir is like t.TempDir, but other uids can enter it and its path holds
// no symlink, so that it compares equal to the paths in events.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := sharedTempDir()
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) }) // Fails under Wine, which is no fault of the test.
	return dir
}

func sharedTempDir() (string, error) {
	dir, err := os.MkdirTemp("", "leasereap-test-")
	if err != nil {
		return "", err
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// Root names root's privileges to [Need].
const Root = "root"

// Need gives up on the test unless each of needs, [Root] or a program's name,
// is at hand.
func Need(t testing.TB, needs ...string) {
	t.Helper()
	for _, need := range needs {
		if need == Root {
			if os.Geteuid() != 0 {
				Lacking(t, need)
			}
		} else if _, err := exec.LookPath(need); err != nil {
			Lacking(t, need)
		}
	}
}

// Lacking skips the test for want of something, or fails it under CI=true.
func Lacking(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("needs %s, and CI=true forbids a skip", what)
	}
	t.Skipf("needs %s", what)
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until done reports true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	EventuallyAfter(t, 0, what, done)
}

// EventuallyAfter is [Eventually] for something that is not due until delay has passed.
func EventuallyAfter(t testing.TB, delay time.Duration, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); {
		waited := time.Since(start)
		if waited > delay+patience {
			t.Fatalf("gave up waiting for %s", what)
		}
		// Under emulation, asking often would starve what we wait for.
		time.Sleep(min(time.Millisecond+waited/8, 100*time.Millisecond))
	}
}
