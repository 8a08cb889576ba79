package test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

func TestFolderIsReplaced(t *testing.T) {
	t.Parallel()
	dir, next := rig.NewFolder(t), rig.NewFolder(t)
	former, successor := rig.StartOwner(t), rig.StartOwner(t)
	dir.Take("session", former.Identity)
	next.Take("session", successor.Identity)
	next.Take("dead", rig.DeadOwner(t))
	w := rig.NewCLI(t).Watch(dir.Path)

	rig.Must(t, os.Rename(dir.Path, dir.Path+".old"))
	rig.Must(t, os.Rename(next.Path, dir.Path))
	w.Expect(rig.Reclaimed, dir.LeasePath("dead"))
	untouched := rig.Untouched(t, dir.Path+".old")
	former.Kill()
	catchUp(t, w, dir)
	untouched()
	path := dir.LeasePath("session")
	if !rig.Exists(path) {
		t.Fatal("the former owner's exit cost the new folder its lease")
	}

	successor.Kill()
	if e := w.Expect(rig.Reclaimed, path); e.Process.PID != successor.PID {
		t.Errorf("want owner %d, got %v", successor.PID, e)
	}
}

// overflow fills the inotify queue of a frozen sidecar.
func overflow(t *testing.T, dir rig.Folder) {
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

func TestFolderEventsOverflow(t *testing.T) {
	t.Parallel()
	dir, owner := rig.NewFolder(t), rig.StartOwner(t)
	w := rig.NewCLI(t).Watch(dir.Path)

	var dead, live rig.Lease
	w.Frozen(func() {
		overflow(t, dir)
		// The queue is full, so nothing tells of these two.
		dead, live = dir.Take("dead", rig.DeadOwner(t)), dir.Take("live", owner.Identity)
	})
	wantFreed(t, w, dir, dead)
	catchUp(t, w, dir)
	dir.HoldsOnly(live)
	owner.Kill()
	wantFreed(t, w, dir, live)
	wantStory(t, w.Stop(), live.Path, reclaimedExited)
}
