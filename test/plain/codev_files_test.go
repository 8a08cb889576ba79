package plain

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// databaseStates are the states in which we may find a program's database.
var databaseStates = map[string]func(suite.CodevDB){
	"running": func(suite.CodevDB) {},
	"stopped": suite.CodevDB.Stop,
	"crashed": func(db suite.CodevDB) {
		_, err := db.Config(sqlite3.DBCONFIG_NO_CKPT_ON_CLOSE, true)
		rig.Must(db.T, err)
		db.Stop()
	},
	"rollback journal": func(db suite.CodevDB) { db.Do("PRAGMA journal_mode = DELETE") },
}

func TestCodevReadsChangeNothing(t *testing.T) {
	t.Parallel()
	for state, enter := range databaseStates {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			cli, db := suite.NewCodevDB(t, "0s")
			db.Insert("dead row", "shell", rig.DeadOwner(t).PID, time.Now())
			enter(db)
			modified := func() time.Time { // It shows a side file that came and went.
				info, err := os.Stat(filepath.Dir(db.Path))
				rig.Must(t, err)
				return info.ModTime()
			}
			before, modifiedBefore := suite.Fingerprint(t, db.Path), modified()
			suite.WantText(t, cli.Status().Stdout, "dead row")
			suite.WantStory(t, cli.Sweep("--dry-run").Exits(0).Events(), db.Path, "lease-stale owner-missing")
			cli.Run(suite.Judged(cli, "wait", db.Path+"#dead row")...).Exits(0)
			if after := suite.Fingerprint(t, db.Path); after != before {
				t.Errorf("the files changed from\n%s to\n%s", before, after)
			}
			if !modified().Equal(modifiedBefore) {
				t.Error("a file was made beside the database")
			}
		})
	}
}

func TestCodevDeleteLeavesTheDatabaseWhole(t *testing.T) {
	t.Parallel()
	for state, enter := range databaseStates {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			cli, db := suite.NewCodevDB(t, "0s")
			db.Insert("dead", "shell", rig.DeadOwner(t).PID, time.Now())
			db.Insert("live", "shell", rig.StartOwner(t).PID, time.Now())
			enter(db)
			w := cli.Watch()
			suite.ExpectRow(t, w, "dead")
			db.Stop()
			rig.Eventually(t, "the side files to go", func() bool {
				return slices.Equal(rig.MakeFolder(t, filepath.Dir(db.Path)).Names(), []string{"global.db"})
			})
			db.Backup().HoldsOnly("live")
		})
	}
}

func TestCodevCheckAndWaitOnARow(t *testing.T) {
	t.Parallel()
	cli, db := suite.NewCodevDB(t, "0s")
	owner, successor := rig.StartOwner(t), rig.StartOwner(t)
	check, wait := suite.Judged(cli, "check", db.Path+"#a"), suite.Judged(cli, "wait", db.Path+"#a")
	cli.Run(check...).Exits(4)
	cli.Run(wait...).Exits(0)

	for _, end := range []func(){
		func() { db.Do("DELETE FROM terminal_sessions") },
		owner.Kill,
	} {
		db.Insert("a", "shell", owner.PID, time.Now())
		waiter := cli.Start(wait...)
		suite.WantText(t, cli.Run(check...).Exits(0).Stdout, "alive")
		suite.WantText(t, cli.Run(append(wait, "--timeout", "50ms")...).Exits(1).Stderr, "alive")
		end()
		waiter.Wait().Exits(0)
	}
	suite.WantText(t, cli.Run(check...).Exits(1).Stdout, "dead")
	db.HoldsOnly("a")

	db.Insert("a", "shell", successor.PID, time.Now())
	cli.Run(check...).Exits(0)
	db.Do("UPDATE terminal_sessions SET shellper_pid = NULL")
	suite.WantText(t, cli.Run(check...).Exits(3).Stdout, "unknown")
}
