package suite

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// Events as rig.Events.About sums them up.
const (
	ReclaimedExited  = "lease-reclaimed owner-exited"
	ReclaimedMissing = "lease-reclaimed owner-missing"
	ReclaimedReused  = "lease-reclaimed pid-reused"
	OtherNamespace   = "lease-unknown other-namespace"
	UnknownHidden    = "lease-unknown hidden"
	Unreadable       = "lease-unknown unreadable"
)

// CLIOn returns a CLI that uses the back end.
func CLIOn(t *testing.T, backend string) *rig.CLI {
	t.Helper()
	cli := rig.NewCLI(t)
	cli.Backend = backend
	return cli
}

// WantStory checks that path had exactly these events.
func WantStory(t *testing.T, events rig.Events, path string, want ...string) {
	t.Helper()
	if got := events.About(path); !slices.Equal(got, want) {
		t.Errorf("events on %s: got %q, want %q", path, got, want)
	}
}

// WantVerdict checks what status says of a lease.
func WantVerdict(t *testing.T, cli *rig.CLI, dir rig.Folder, lease rig.Lease, want string) {
	t.Helper()
	if got := cli.Rows(dir.Path)[lease.Path]; got.Verdict != want {
		t.Errorf("status says %+v, want %s", got, want)
	}
}

// WantFreed waits until the lease's event is out and its tombstone deleted.
func WantFreed(t *testing.T, w *rig.Watch, dir rig.Folder, lease rig.Lease) rig.Event {
	t.Helper()
	e := w.Expect(rig.Reclaimed, lease.Path)
	if rig.Exists(lease.Path) {
		t.Errorf("%s is still there after its event", lease.Path)
	}
	rig.Eventually(t, "the tombstones to go", func() bool { return len(dir.Tombstones()) == 0 })
	return e
}

// CatchUp has the sidecar reclaim a new lease. That shows that it serves the
// folder and has got past what happened before, which no sleep could.
func CatchUp(t *testing.T, w *rig.Watch, dir rig.Folder) {
	t.Helper()
	owner := rig.StartOwner(t)
	lease := dir.Take(rand.Text(), owner.Identity)
	if owner.Fingerprint == "" {
		AwaitSeen(t, w, owner.PID)
	}
	owner.Kill()
	WantFreed(t, w, dir, lease)
}

// AwaitSeen waits for a note that names the pid.
func AwaitSeen(t *testing.T, w *rig.Watch, pid int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint("a note on pid ", pid), func() bool {
		return slices.ContainsFunc(FiledNotes(w.CLI()), func(file string) bool {
			note, _ := os.ReadFile(file)
			return strings.Contains(string(note), fmt.Sprintf(`"pid":%d,`, pid))
		})
	})
}

// StateFolder is one of the folders that leasereap keeps its state in.
func StateFolder(cli *rig.CLI, name string) string {
	base := "xdg_state_home"
	if runtime.GOOS == "windows" {
		base = "localappdata"
	}
	return filepath.Join(cli.Home, base, "leasereap", name)
}

// StateFiles lists one of the state folders.
func StateFiles(cli *rig.CLI, folder string) []string {
	paths, _ := filepath.Glob(filepath.Join(StateFolder(cli, folder), "*"))
	return paths
}

// FiledNotes lists the notes that are kept as files.
func FiledNotes(cli *rig.CLI) []string { return StateFiles(cli, "notes") }

// AwaitFiledNotes also shows that the sidecar has seen so many owners.
func AwaitFiledNotes(t *testing.T, cli *rig.CLI, count int) {
	t.Helper()
	rig.Eventually(t, "the notes", func() bool { return len(FiledNotes(cli)) >= count })
}

// StderrEvents parses the events of run.
func StderrEvents(r rig.Result) rig.Events {
	r.Stdout = r.Stderr
	return r.Events()
}
