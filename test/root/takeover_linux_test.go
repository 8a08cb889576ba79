package root

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestNoTombstoneWaitsForASidecarThatCannotReportIt(t *testing.T) {
	t.Parallel()
	rig.Need(t, "root")
	cli, dir, path := suite.NewLeasePath(t)
	other, stranger := filepath.Join(dir.Path, "other.lock"), rig.NewCLI(t)
	stranger.Sandbox = rig.Sandbox{UID: rig.User}
	stranger.Sandbox.Give(t, stranger.Home)
	rig.Must(t, os.Chmod(dir.Path, 0o777|os.ModeSticky))
	stranger.Run("acquire", "--pid", fmt.Sprint(rig.StartOwner(t).PID), other).Exits(0)
	ofAnotherUser, ofOneLease := stranger.Watch(dir.Path), cli.Watch(other)
	suite.LeaveDeadLease(t, cli, path)
	next := suite.StartHolder(t, cli, path)
	ofAnotherUser.Reload() // time to look at the tombstone
	next.End().Exits(0)
	if names := dir.Names(); len(names) != 1 {
		t.Errorf("the folder holds %q, want other.lock alone", names)
	}
	if events := append(ofAnotherUser.Stop(), ofOneLease.Stop()...); events.Count(rig.Reclaimed, "")+events.Count(rig.Failed, "") > 0 {
		t.Errorf("want no reclaim and no failure in %v", events)
	}
}
