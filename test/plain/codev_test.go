package plain

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestCodevDeletesAfterItsGrace(t *testing.T) {
	t.Parallel()
	cli, owner, live := rig.NewCLI(t).Vouching(), rig.StartOwner(t), rig.StartOwner(t)
	db := suite.OpenCodevDB(t, cli.Path(".agent-farm/global.db"), suite.CodevSchema)
	const odd = `it's #1"; --`
	db.Insert(odd, "builder", owner.PID, time.Now())
	db.Insert("architect", "architect", owner.PID, time.Now())
	db.Insert("live", "shell", live.PID, time.Now())
	db.Do(fmt.Sprintf(`UPDATE terminal_sessions SET pid = %d WHERE id = 'live';
		INSERT INTO terminal_sessions (id, type, pid) VALUES ('no shellper', 'shell', %[1]d)`, owner.PID))
	w := cli.Watch()
	suite.WantText(t, cli.Explain(db.Path+"#"+odd).Exits(0).Stdout, "codev", "alive", "type: builder", fmt.Sprint("pid ", owner.PID))
	suite.WantText(t, cli.Status().Exits(0).Stdout, "no shellper")

	killed := time.Now()
	owner.Kill()
	if waited := suite.ExpectRow(t, w, odd).Timestamp.Sub(killed); waited < 4980*time.Millisecond {
		t.Errorf("deleted only %v after the exit", waited)
	}
	suite.ExpectRow(t, w, "no shellper")
	suite.ExpectRow(t, w, "architect")
	db.CatchUp(w)
	events := w.Stop()
	suite.WantStory(t, suite.OnRow(events, odd), db.Path, suite.ReclaimedExited)
	suite.WantStory(t, suite.OnRow(events, "architect"), db.Path, suite.ReclaimedExited)
	db.HoldsOnly("live")
}

func TestCodevFolderOverride(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	cli.Env = []string{"CODEV_AGENT_FARM_DIR=" + cli.Path("my farm #ü%41")}
	usual, moved := suite.OpenCodevDB(t, cli.Path(".agent-farm/global.db"), suite.CodevSchema), suite.OpenCodevDB(t, cli.Path("my farm #ü%41/global.db"), suite.CodevSchema)
	for _, db := range []suite.CodevDB{usual, moved} {
		db.Insert("a", "shell", rig.DeadOwner(t).PID, time.Now().Add(-time.Hour))
	}
	suite.WantStory(t, cli.Sweep().Exits(0).Events(), moved.Path, suite.ReclaimedMissing)
	usual.HoldsOnly("a")
	moved.HoldsOnly()
}

func TestDeclaredRowFormat(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t).Vouching()
	suite.Configure(t, cli, "[format.jobs]\nkind = 'row'\ntable = 'jobs'\nkey = 'id'\npid = { column = 'worker' }"+suite.Source("jobs", "~/jobs.db"))
	db := suite.OpenCodevDB(t, cli.Path("jobs.db"), fmt.Sprintf(`CREATE TABLE jobs (id INTEGER PRIMARY KEY, worker INTEGER);
		INSERT INTO jobs VALUES (1, %d), (2, %d)`, rig.DeadOwner(t).PID, rig.StartOwner(t).PID))
	suite.WantStory(t, cli.Sweep().Exits(0).Events(), db.Path, suite.ReclaimedMissing)
	if left := db.Column("SELECT id FROM jobs"); !slices.Equal(left, []string{"2"}) {
		t.Errorf("the rows are %q, want 2 alone", left)
	}
}

func TestCodevLikeFormatKeepsChosenRows(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	suite.Configure(t, cli, `[format.jobs]
kind = "row"
table = "jobs"
key = "id"
pid = { column = "worker" }
written = { column = "since", unit = "epoch-ms" }
keep = { column = "type", is = ["resumable"] }`+suite.Source("jobs", "~/jobs.db"))
	db := suite.OpenCodevDB(t, cli.Path("jobs.db"), fmt.Sprintf(`CREATE TABLE jobs (id TEXT PRIMARY KEY, type TEXT, worker INTEGER, since INTEGER);
		INSERT INTO jobs VALUES ('kept', 'resumable', %d, %d), ('plain', 'once', %[1]d, %[2]d)`, owner.PID, time.Now().UnixMilli()))
	w := cli.Watch()
	owner.Kill()
	suite.ExpectRow(t, w, "kept")
	suite.ExpectRow(t, w, "plain")
	events := w.Stop()
	suite.WantStory(t, suite.OnRow(events, "kept"), db.Path, staleExited)
	suite.WantStory(t, suite.OnRow(events, "plain"), db.Path, suite.ReclaimedExited)
	if left := db.Column("SELECT id FROM jobs"); !slices.Equal(left, []string{"kept"}) {
		t.Errorf("the rows are %q, want the resumable one alone", left)
	}
}

// codev's open transaction hides the new row until after the old one is judged.
func TestCodevReinsertedRowSurvives(t *testing.T) {
	t.Parallel()
	cli, db := suite.NewCodevDB(t, "0s")
	owner, successor := rig.StartOwner(t), rig.StartOwner(t)
	db.Insert("a", "shell", owner.PID, time.Now())
	w := cli.Watch()
	db.Do("BEGIN IMMEDIATE; DELETE FROM terminal_sessions")
	db.Insert("a", "shell", successor.PID, time.Now())
	dir := rig.MakeFolder(t, filepath.Dir(db.Path))
	suite.BackdateFolder(t, dir.Path)
	owner.Kill()
	// A tombstone is written before the DELETE, and taken away when that fails.
	rig.Eventually(t, "the DELETE to meet the lock", func() bool {
		info, err := os.Stat(dir.Path)
		return err == nil && time.Since(info.ModTime()) < time.Hour && len(dir.Tombstones()) == 0
	})
	db.Do("COMMIT")
	db.CatchUp(w)
	db.HoldsOnly("a")

	successor.Kill()
	if e := suite.ExpectRow(t, w, "a"); e.Process.PID != successor.PID {
		t.Errorf("want owner %d, got %v", successor.PID, e)
	}
	suite.WantStory(t, suite.OnRow(w.Stop(), "a"), db.Path, suite.ReclaimedExited)
}

func TestCodevLeavesABadDatabaseAlone(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(suite.CodevDB){
		"locked": func(db suite.CodevDB) { db.Do("BEGIN IMMEDIATE") },
		"another schema": func(db suite.CodevDB) {
			db.Do("ALTER TABLE terminal_sessions DROP COLUMN shellper_start_time")
			rig.Must(db.T, db.Close())
		},
		"corrupt": func(db suite.CodevDB) {
			rig.Must(db.T, db.Close())
			pages, err := os.ReadFile(db.Path)
			rig.Must(db.T, err)
			suite.Put(db.T, db.Path, string(pages[:4096])+strings.Repeat("\xff", len(pages)-4096))
		},
	} {
		t.Run(cause, func(t *testing.T) {
			if cause != "locked" { // That one takes 8 s, so it should not queue twice.
				t.Parallel()
			}
			cli, db := suite.NewCodevDB(t, "0s")
			for _, id := range []string{"a", "b"} {
				db.Insert(id, "shell", rig.DeadOwner(t).PID, time.Now())
			}
			spoil(db)
			suite.WantLeftAsItIs(t, cli, db.Path, cause)
		})
	}
}

func TestCodevWaitsForAMissingDatabase(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	rig.MakeFolder(t, cli.Path(".agent-farm"))
	untouched := rig.Untouched(t, cli.Home)
	cli.Sweep().Exits(0)
	cli.Status().Exits(0)
	w := cli.Watch()
	untouched()
	suite.OpenCodevDB(t, cli.Path(".agent-farm/global.db"), suite.CodevSchema).CatchUp(w)
}

func TestCodevTombstoneKeepsTheEventID(t *testing.T) {
	t.Parallel()
	cli, db := suite.NewCodevDB(t, "0s")
	owner, dir := rig.StartOwner(t), rig.MakeFolder(t, filepath.Dir(db.Path))
	db.Insert("a", "shell", owner.PID, time.Now())
	w := cli.Watch()
	w.HangUp()
	owner.Kill()
	rig.Eventually(t, "the row to go", func() bool { return len(db.Column("SELECT id FROM terminal_sessions")) == 0 })
	w.Kill()
	left := dir.Tombstones()

	events := suite.OnRow(cli.Sweep().Exits(0).Events(), "a")
	suite.WantStory(t, events, db.Path, suite.ReclaimedExited)
	if len(left) != 1 || len(events) != 1 || !strings.HasSuffix(left[0], "."+events[0].Event.ID) || events[0].Process.PID != owner.PID {
		t.Errorf("owner %d left tombstones %q, but the events are %v", owner.PID, left, events)
	}
	if left := dir.Tombstones(); len(left) > 0 {
		t.Errorf("tombstones are left: %q", left)
	}
}
