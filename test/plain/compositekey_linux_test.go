package plain

import (
	"path/filepath"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestCompositeKeyEventSurvivesACrash(t *testing.T) {
	t.Parallel()
	cli, db := newStateLeases(t)
	db.InsertLease("'gateway-owner', 'a/b'", rig.DeadOwner(t))
	// The first call on a descriptor under the events' folder writes the event.
	events := suite.Put(t, cli.Path("log/events"), "")
	argv := []string{"/bin/sh", "-c", `exec "$0" sweep >"$1"`, rig.Binary(t), events}
	suite.WantText(t, suite.KillPoint{Argv: argv, Folder: filepath.Dir(events), Step: 1}.Trigger(t, cli), "write")
	db.HoldsLeases()
	if got := cli.Sweep().Exits(0).Events(); len(suite.OnRow(got, "gateway-owner/a%2Fb")) != 1 {
		t.Errorf("want the row's event, got %v", got)
	}
	if left := rig.MakeFolder(t, filepath.Dir(db.Path)).Tombstones(); len(left) > 0 {
		t.Errorf("%q is left", left)
	}
}
