package suite

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// EachFolderMechanism runs test with inotify, and again with folders polled, as
// they are on macOS.
func EachFolderMechanism(t *testing.T, test func(t *testing.T, cli *rig.CLI)) {
	t.Helper()
	for name, sandbox := range map[string]rig.Sandbox{"inotify": {}, "polled": {NoInotify: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli := rig.NewCLI(t)
			cli.Sandbox = sandbox
			test(t, cli)
		})
	}
}

// WatchPolling starts a sidecar that polls often, where it has to poll.
func WatchPolling(cli *rig.CLI, sources ...string) *rig.Watch {
	return cli.Watch(append(sources, "--poll-interval", "20ms")...)
}

// CatchUpWithPIDFile is catchUp for a folder of pid files.
func CatchUpWithPIDFile(t *testing.T, w *rig.Watch, dir string) {
	t.Helper()
	w.Expect(rig.Reclaimed, Put(t, filepath.Join(dir, rand.Text()+".pid"), PIDLine(rig.DeadOwner(t))))
}

// Overflow fills the inotify queue of a frozen sidecar.
func Overflow(t *testing.T, dir rig.Folder) {
	t.Helper()
	limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	rig.Must(t, err)
	queue, err := strconv.Atoi(strings.TrimSpace(string(limit)))
	rig.Must(t, err)
	from, to := filepath.Join(dir.Path, "a"), filepath.Join(dir.Path, "b")
	rig.Must(t, os.WriteFile(from, nil, 0o600))
	for range queue/2 + 1 { // A rename is two events.
		rig.Must(t, os.Rename(from, to))
		from, to = to, from
	}
	rig.Must(t, os.Remove(from))
}
