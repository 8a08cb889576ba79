// Package test checks the leasereap binary from outside, with real processes
// and real files. Files with no OS in their name also build for macOS and
// Windows.
package test

import (
	"crypto/rand"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

func TestMain(m *testing.M) {
	runIfHelper()
	rig.Main(m)
}

// Events as rig.Events.About sums them up.
const (
	reclaimedExited  = "lease-reclaimed owner-exited"
	reclaimedMissing = "lease-reclaimed owner-missing"
	reclaimedReused  = "lease-reclaimed pid-reused"
	otherNamespace   = "lease-unknown other-namespace"
	unknownHidden    = "lease-unknown hidden"
	unreadable       = "lease-unknown unreadable"
)

func cliOn(t *testing.T, backend string) *rig.CLI {
	t.Helper()
	cli := rig.NewCLI(t)
	cli.Backend = backend
	return cli
}

// wantStory checks that path had exactly these events.
func wantStory(t *testing.T, events rig.Events, path string, want ...string) {
	t.Helper()
	if got := events.About(path); !slices.Equal(got, want) {
		t.Errorf("events on %s: got %q, want %q", path, got, want)
	}
}

func wantVerdict(t *testing.T, cli *rig.CLI, dir rig.Folder, lease rig.Lease, want string) {
	t.Helper()
	if got := cli.Rows(dir.Path)[lease.Path]; got.Verdict != want {
		t.Errorf("status says %+v, want %s", got, want)
	}
}

// wantFreed waits until the lease's event is out and its tombstone deleted.
func wantFreed(t *testing.T, w *rig.Watch, dir rig.Folder, lease rig.Lease) rig.Event {
	t.Helper()
	e := w.Expect(rig.Reclaimed, lease.Path)
	if rig.Exists(lease.Path) {
		t.Errorf("%s is still there after its event", lease.Path)
	}
	rig.Eventually(t, "the tombstones to go", func() bool { return len(dir.Tombstones()) == 0 })
	return e
}

// catchUp has the sidecar reclaim a new lease. That shows that it serves the
// folder and has got past what happened before, which no sleep could.
func catchUp(t *testing.T, w *rig.Watch, dir rig.Folder) {
	t.Helper()
	owner := rig.StartOwner(t)
	lease := dir.Take(rand.Text(), owner.Identity)
	owner.Kill()
	wantFreed(t, w, dir, lease)
}

// stateFolder is one of the folders that leasereap keeps its state in.
func stateFolder(cli *rig.CLI, name string) string {
	base := "xdg_state_home"
	if runtime.GOOS == "windows" {
		base = "localappdata"
	}
	return filepath.Join(cli.Home, base, "leasereap", name)
}

func stateFiles(cli *rig.CLI, folder string) []string {
	paths, _ := filepath.Glob(filepath.Join(stateFolder(cli, folder), "*"))
	return paths
}

func filedNotes(cli *rig.CLI) []string { return stateFiles(cli, "notes") }

// awaitFiledNotes also shows that the sidecar has seen so many owners.
func awaitFiledNotes(t *testing.T, cli *rig.CLI, count int) {
	t.Helper()
	rig.Eventually(t, "the notes", func() bool { return len(filedNotes(cli)) >= count })
}
