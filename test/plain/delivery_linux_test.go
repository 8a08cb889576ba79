package plain

import (
	"slices"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestStalledReaderCatchesUp(t *testing.T) {
	t.Parallel()
	dir, owner := rig.NewFolder(t), rig.StartOwner(t)
	leases := suite.TakeMany(dir, 300, owner.Identity)
	w := rig.NewCLI(t).Watch(dir.Path)
	w.Stall()
	owner.Kill()
	suite.AwaitFree(t, leases...)
	waiting := dir.Tombstones()
	w.Resume()
	suite.AwaitNoTombstones(t, dir)
	suite.WantIDsOf(t, waiting, suite.WantDelivered(t, w.Stop(), leases))
	dir.HoldsOnly()
}

func TestClosedPipeStopsNoLaterReclaim(t *testing.T) {
	t.Parallel()
	dir, cli, dead := rig.NewFolder(t), rig.NewCLI(t), rig.DeadOwner(t)
	w := cli.Watch(dir.Path)
	w.HangUp()
	leases := suite.TakeMany(dir, 1, dead)
	rig.Eventually(t, "a warning", func() bool { return strings.Contains(w.Stderr(), "cannot write events") })
	leases = append(leases, suite.TakeMany(dir, 20, dead)...)
	suite.AwaitFree(t, leases...)
	w.Kill()
	waiting := dir.Tombstones()
	suite.WantIDsOf(t, waiting, suite.WantDelivered(t, cli.Sweep(dir.Path).Exits(0).Events(), leases))
	dir.HoldsOnly()
}

func TestTwoSidecarsOnOneFolder(t *testing.T) {
	t.Parallel()
	dir, owner, cli := rig.NewFolder(t), rig.StartOwner(t), rig.NewCLI(t)
	live, dead := suite.TakeMany(dir, 20, rig.StartOwner(t).Identity), suite.TakeMany(dir, 200, owner.Identity)
	first, second := cli.Watch(dir.Path), cli.Watch(dir.Path)
	owner.Kill()
	suite.AwaitFree(t, dead...)
	suite.AwaitNoTombstones(t, dir)
	events := slices.Concat(first.Stop(), second.Stop())
	suite.WantDelivered(t, events, dead)
	if noise := slices.Concat(events.Matching(rig.Failed, ""), events.Matching(rig.Unknown, "")); len(noise) > 0 {
		t.Errorf("they got in each other's way: %v", noise)
	}
	dir.HoldsOnly(live...)
}
