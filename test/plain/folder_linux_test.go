package plain

import (
	"os"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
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
	suite.CatchUp(t, w, dir)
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

func TestFolderEventsOverflow(t *testing.T) {
	t.Parallel()
	dir, owner := rig.NewFolder(t), rig.StartOwner(t)
	w := rig.NewCLI(t).Watch(dir.Path)

	var dead, live rig.Lease
	w.Frozen(func() {
		suite.Overflow(t, dir)
		// The queue is full, so nothing tells of these two.
		dead, live = dir.Take("dead", rig.DeadOwner(t)), dir.Take("live", owner.Identity)
	})
	suite.WantFreed(t, w, dir, dead)
	suite.CatchUp(t, w, dir)
	dir.HoldsOnly(live)
	owner.Kill()
	suite.WantFreed(t, w, dir, live)
	suite.WantStory(t, w.Stop(), live.Path, suite.ReclaimedExited)
}
