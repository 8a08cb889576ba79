package root

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestScenario02RowWhosePIDWasReused(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli, db := suite.NewCodevDB(t, "0s")
		owner, kinds := rig.StartOwnerAt(t, suite.ReusedPID, rig.Sandbox{}), []string{"architect", "builder"}
		for _, kind := range kinds {
			db.Insert(kind, kind, owner.PID, time.Now().Add(-time.Hour))
		}
		owner.Kill()
		stranger := rig.StartOwnerAt(t, suite.ReusedPID, rig.Sandbox{})
		stranger.Freeze()
		before := suite.SignalState(t, stranger.PID)

		w := cli.Watch()
		for range 10 {
			db.Do(strings.Repeat("INSERT INTO notes VALUES (1);", 20))
			db.CatchUp(w)
		}
		events := w.Stop()
		for _, kind := range kinds {
			suite.WantStory(t, suite.OnRow(events, kind), db.Path, suite.ReclaimedReused)
		}
		db.HoldsOnly()
		if after := suite.SignalState(t, stranger.PID); len(after) != 3 || !slices.Equal(after, before) {
			t.Errorf("the stranger went from %q to %q", before, after)
		}
	})
}

func TestScenario03RowWhoseProcessCannotBeRead(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		rig.HidePIDs(t)
		cli, db := suite.NewCodevDB(t, "0s")
		db.Insert("a", "builder", rig.StartOwnerIn(t, rig.Sandbox{UID: rig.OtherUser}).PID, time.Now().Add(-time.Hour))
		cli.Sandbox = rig.Sandbox{UID: rig.User}
		cli.Sandbox.Give(t, cli.Home)
		suite.WantStory(t, cli.Sweep().Exits(0).Events(), db.Path, suite.UnknownHidden)
		db.HoldsOnly("a")
	})
}

func TestCodevRefusesAnotherUsersDatabase(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root)
	cli, db := suite.NewCodevDB(t, "0s")
	db.Insert("a", "shell", rig.DeadOwner(t).PID, time.Now())
	rig.Must(t, db.Close())
	rig.Sandbox{UID: rig.User}.Give(t, db.Path)
	suite.WantLeftAsItIs(t, cli, db.Path, "another user")
}
