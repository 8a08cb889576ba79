package suite

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

const leftovers = "reclaim-failed unexpected-contents"

// WantLeftInTombstone checks that a dead lease is freed though it holds an
// entry named "extra", which is reported once and kept.
func WantLeftInTombstone(t *testing.T, dir rig.Folder, lease rig.Lease) {
	t.Helper()
	w := rig.NewCLI(t).Watch(dir.Path)
	w.Expect(rig.Failed, "")
	w.Expect(rig.Reclaimed, dir.Take("another", rig.DeadOwner(t)).Path)
	events := w.Stop()
	WantStory(t, events, lease.Path, ReclaimedMissing, leftovers)
	if n := events.Count(rig.Failed, ""); n != 1 {
		t.Errorf("%d failures, want 1", n)
	}
	if left := dir.Names(); len(left) != 1 || len(dir.Tombstones()) != 1 || !rig.Exists(filepath.Join(dir.Path, left[0], "extra")) {
		t.Errorf("want only a tombstone with the extra entry, got %q", left)
	}
}

// AwaitRetries waits until the sidecar has failed twice more in dir. It is a
// subtest, so that without root or strace only this step is skipped.
func AwaitRetries(t *testing.T, w *rig.Watch, dir rig.Folder) {
	t.Helper()
	t.Run("retries", func(t *testing.T) {
		trace := rig.StartTrace(t, w)
		trace.Await(2, regexp.QuoteMeta(dir.Path)+`.* = -1 (EACCES|EROFS|ENOSPC)`)
		trace.Stop()
	})
}

// WantOneFailure checks that sweep and watch each report path once, with the
// cause, and still serve a healthy folder.
func WantOneFailure(t *testing.T, cli *rig.CLI, broken rig.Folder, path, cause string) {
	t.Helper()
	healthy, owner := rig.NewFolder(t), rig.StartOwnerIn(t, cli.Sandbox)
	dead, watched := healthy.Take("dead", rig.DeadOwner(t)), healthy.Take("watched", owner.Identity)
	cli.Sandbox.Give(t, healthy.Path)
	swept := cli.Sweep(broken.Path, healthy.Path).Exits(1).Events()
	WantStory(t, swept, dead.Path, ReclaimedMissing)

	w := WatchPolling(cli, broken.Path, healthy.Path)
	w.Expect(rig.Failed, path)
	AwaitRetries(t, w, broken) // They must be silent.
	owner.Kill()
	WantFreed(t, w, healthy, watched)
	for _, events := range []rig.Events{swept, w.Stop()} {
		got := events.Matching(rig.Failed, "")
		if len(got) != 1 || got[0].File.Path != path || got[0].Event.Outcome != "failure" || !strings.Contains(got[0].Message, cause) {
			t.Errorf("want one failure on %s that says %q, got %v", path, cause, got)
		}
	}
}

// WantOneBusyFailure checks that the only failure is "busy", at or under path.
func WantOneBusyFailure(t *testing.T, events rig.Events, path string) {
	t.Helper()
	got := events.Matching(rig.Failed, "")
	if len(got) != 1 || got[0].Event.Reason != "busy" || !strings.HasPrefix(got[0].File.Path+"/", path+"/") {
		t.Errorf("want one busy failure at or under %s, got %d: %v", path, len(got), got[:min(len(got), 3)])
	}
}
