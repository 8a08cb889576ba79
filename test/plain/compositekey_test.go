package plain

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// newStateLeases makes a database with OpenClaw's layout, and a config that watches it.
func newStateLeases(t *testing.T) (*rig.CLI, suite.CodevDB) {
	t.Helper()
	cli := rig.NewCLI(t)
	suite.Configure(t, cli, `[format.mine]
kind = "row"
table = "state_leases"
keys = ["scope", "lease_key"]
pid = { column = "payload_json", json = "owner.pid" }`+suite.Source("mine", "~/state/state.sqlite"))
	return cli, suite.OpenCodevDB(t, cli.Path("state/state.sqlite"), `PRAGMA journal_mode = WAL;
CREATE TABLE state_leases (scope TEXT, lease_key, heartbeat_at INTEGER, payload_json TEXT, PRIMARY KEY (scope, lease_key))`)
}

func TestCompositeKeysAreUnambiguous(t *testing.T) {
	t.Parallel()
	cli, db := newStateLeases(t)
	live, dead := rig.StartOwner(t).Identity, rig.DeadOwner(t)
	for key, owner := range map[string]rig.Identity{
		"'a/b', 'c'": dead, "'a', 'b/c'": live, "'a%2Fb', 'c'": live, "'a', 7": dead, "'a', ''": dead, "'a', NULL": dead,
	} {
		db.InsertLease(key, owner)
	}
	events := cli.Sweep().Exits(0).Events()
	for _, name := range []string{"a%2Fb/c", "a/7", "a/"} {
		if len(suite.OnRow(events, name)) != 1 {
			t.Errorf("want one event on %s, got %v", name, events)
		}
	}
	db.HoldsLeases("a b/c", "a null", "a%2Fb c")
}

func TestCompositeKeyRowGoesWithItsOwnerWhateverItsHeartbeat(t *testing.T) {
	t.Parallel()
	cli, db := newStateLeases(t)
	owner := rig.StartOwner(t)
	db.InsertLease("'gateway-owner', 'global'", owner.Identity)
	db.InsertLease("'gateway-owner', 'other'", rig.StartOwner(t).Identity)
	suite.WantText(t, cli.Run("check", db.Path+"#gateway-owner/global").Stdout, "alive")
	w := cli.Watch()
	db.Do("UPDATE state_leases SET heartbeat_at = 1")
	owner.Kill()
	db.Do("UPDATE state_leases SET heartbeat_at = 2")
	suite.ExpectRow(t, w, "gateway-owner/global")
	db.HoldsLeases("gateway-owner other")
}
