package plain

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// Sources that read a lease by different lists of formats have to agree on its id.
func TestOwnLeaseHasOneIDUnderEverySource(t *testing.T) {
	t.Parallel()
	dir, cli, owner := rig.NewFolder(t), rig.NewCLI(t), rig.StartOwner(t)
	path := filepath.Join(dir.Path, "a.lock")
	cli.Run("acquire", path, "--pid", fmt.Sprint(owner.PID)).Exits(0)
	w := cli.Watch(dir.Path)
	w.HangUp()
	owner.Kill()
	rig.Eventually(t, "a tombstone alone", func() bool { return !rig.Exists(path) && len(dir.Names()) == 1 }) // a guard may have our prefix
	w.Kill()
	id := filepath.Ext(dir.Tombstones()[0])[1:]
	if got := cli.Sweep("leasereap="+dir.Path).Exits(0).Events().Matching(rig.Reclaimed, path); len(got) != 1 || got[0].Event.ID != id {
		t.Errorf("want one event with the id %s, got %v", id, got)
	}
}

func TestNextStartReportsATombstone(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		dir, owner, cli := rig.NewFolder(t), rig.StartOwner(t), suite.CLIOn(t, backend)
		lease := dir.Take("session", owner.Identity)
		w := cli.Watch(dir.Path)
		w.HangUp()
		owner.Kill()
		rig.Eventually(t, "the name and its guard to be free", func() bool {
			return !rig.Exists(lease.Path) && !rig.Exists(lease.GuardPath())
		})
		w.Kill()
		left := dir.Tombstones()
		successor := dir.Take("session", rig.StartOwner(t).Identity)

		w = cli.Watch(dir.Path)
		e := w.Expect(rig.Reclaimed, lease.Path)
		want := fmt.Sprintf(".leasereap-%s.owner-exited.%s", filepath.Base(lease.Path), e.Event.ID)
		if !slices.Equal(left, []string{want}) || e.Process.PID != owner.PID {
			t.Errorf("owner %d left tombstones %q, but the event is %v", owner.PID, left, e)
		}
		suite.CatchUp(t, w, dir)
		suite.WantStory(t, w.Stop(), lease.Path, suite.ReclaimedExited)
		dir.HoldsOnly(successor)
	})
}

func TestStalledReaderDelaysNoReclaimAndLosesNoEvent(t *testing.T) {
	t.Parallel()
	dir, owner, cli := rig.NewFolder(t), rig.StartOwner(t), rig.NewCLI(t)
	var leases []rig.Lease
	count := 300 // Their events are about three times what a pipe holds.
	if runtime.GOOS == "windows" {
		count = 30 // There it holds 4 KiB.
	}
	for i := range count {
		leases = append(leases, dir.Take(fmt.Sprint(i), owner.Identity))
	}
	w := cli.Watch(dir.Path)
	w.Stall()
	owner.Kill()
	rig.Eventually(t, "every name and guard to be free", func() bool {
		return !slices.ContainsFunc(leases, func(l rig.Lease) bool { return rig.Exists(l.Path) || rig.Exists(l.GuardPath()) })
	})
	events := w.Kill()
	if len(dir.Tombstones()) == 0 {
		t.Error("no tombstone stands for the events that did not fit in the pipe")
	}

	events = append(events, cli.Sweep(dir.Path).Exits(0).Events()...)
	ids := map[string]bool{}
	for _, lease := range leases {
		delivered := events.Matching(rig.Reclaimed, lease.Path)
		if len(delivered) == 0 {
			t.Errorf("no event for %s", lease.Path)
		}
		for _, e := range delivered {
			ids[e.Event.ID] = true
		}
	}
	if len(ids) != len(leases) {
		t.Errorf("%d event ids for %d reclaims", len(ids), len(leases))
	}
	dir.HoldsOnly()
}
