package plain

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestFreeStrandsNoTombstoneWhenItsOutputIsFull(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
	intoFullDisk := func(path string, args ...string) (stderr string) {
		full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
		rig.Must(t, err)
		defer full.Close()
		var messages strings.Builder
		free := cli.Command(suite.Judged(cli, args[0], args[1:]...)...)
		free.Stdout, free.Stderr = full, &messages
		if err := free.Run(); free.ProcessState.ExitCode() != 1 || rig.Exists(path) {
			t.Fatalf("%v, and %s exists: %v\n%s", err, path, rig.Exists(path), &messages)
		}
		return messages.String()
	}
	inProject := suite.Put(t, cli.Path("work/tmp/pids/server.pid"), suite.PIDLine(dead))
	suite.WantText(t, intoFullDisk(inProject, "free", inProject), "waits in the tombstone")
	suite.WantStory(t, sweepElsewhere(t, cli), inProject, "lease-reclaimed freed-by-user")
	wantNames(t, cli, "work/tmp/pids")

	named := suite.Put(t, cli.Path("other/tmp/pids/server.pid"), suite.PIDLine(dead))
	intoFullDisk(named, "sweep", "rails="+filepath.Dir(named))
	suite.WantStory(t, sweepElsewhere(t, cli), named, suite.ReclaimedMissing)

	uncovered := suite.Put(t, cli.Path("run/app.pid"), suite.PIDLine(dead))
	event, message, _ := strings.Cut(intoFullDisk(uncovered, "free", uncovered), "\n")
	suite.WantStory(t, rig.ParseEvents(t, event+"\n"), uncovered, "lease-reclaimed freed-by-user")
	suite.WantText(t, message, "it is freed", "no space")
	wantNames(t, cli, "run")
}

func TestConfigPastALimitIsRefused(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	padding := strings.Repeat("# a.b.c [ { ' \"\n", 200)
	for config, want := range map[string]string{
		strings.Repeat("a.", 20_000) + "a = 1":                                 "line 1: expected keys and lists at most 16 levels deep",
		padding + "[" + strings.Repeat("'a'.", 20_000) + "a]":                  "line 201: expected keys and lists at most 16 levels deep",
		"a = " + strings.Repeat("{ a = \n", 20_000):                            "16 levels deep",
		"a = " + strings.Repeat("[1,\n", 200_000):                              "16 levels deep",
		"[" + strings.Repeat("a", 4000) + "]\n" + strings.Repeat("k = 1\n", 9): "a key of at most 80 bytes",
		"projects = ['" + strings.Repeat("${A:-", 100_000) + "']":              "a value of at most 8 KiB",
		`a = "` + strings.Repeat(`\"`, 400_000):                                "a value of at most 8 KiB",
		`a = """` + strings.Repeat(`\"""`, 200_000):                            "a value of at most 8 KiB",
		strings.Repeat("[[source]]\n", 30_000):                                 "at most 20000 keys",
	} {
		suite.WantText(t, cli.Run("config", "check", suite.Put(t, cli.Path("config.toml"), config)).Exits(2).Stderr, want)
	}
	var large strings.Builder
	for i := range 2000 {
		large.WriteString(suite.Source("pidfile", fmt.Sprint("~/", strings.Repeat("a.", 100), i), `hook = { command = ["true", """a.b.[{"""] }`))
	}
	cli.Run("config", "check", suite.Put(t, cli.Path("config.toml"), padding+large.String())).Exits(0)
}

func TestFIFOAsTheConfigIsRefused(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	config := suite.Configure(t, cli, "")
	rig.Must(t, os.Remove(config))
	rig.Must(t, unix.Mkfifo(config, 0o600))
	suite.WantText(t, cli.Sweep().Exits(2).Stderr, config, "expected a regular file")
	cli.Sweep("--config", os.DevNull).Exits(0)
}

func TestLargeCellLeavesOnlyItsRowUnknown(t *testing.T) {
	t.Parallel()
	cli, db := suite.NewCodevDB(t, "0s")
	dead := rig.DeadOwner(t)
	db.Insert("large", "shell", dead.PID, time.Now().Add(-time.Minute))
	db.Insert("usual", "shell", dead.PID, time.Now())
	db.Do("UPDATE terminal_sessions SET role_id = printf('%.*c', 40000000, 'x') WHERE id = 'large'")
	events := cli.Sweep().Exits(0).Events()
	suite.WantText(t, fmt.Sprint(events.Matching(rig.Unknown, "")), "over the limit of 1 MiB")
	db.HoldsOnly("large")
}

func TestTriggerThatKeepsTheRowEndsASweep(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ trigger, want string }{
		"ignores":   {"BEFORE DELETE ON terminal_sessions BEGIN SELECT RAISE(IGNORE); END", "a trigger of the database keeps the row"},
		"puts back": {"AFTER DELETE ON terminal_sessions BEGIN INSERT INTO terminal_sessions (id, type, pid) VALUES (old.id, old.type, old.shellper_pid); END", "keeps the row"},
		"renames":   {"AFTER DELETE ON terminal_sessions BEGIN INSERT INTO terminal_sessions (id, type, shellper_pid) VALUES (old.id || 'x', old.type, old.shellper_pid); END", "keeps the row"},
		"never ends": {
			"BEFORE DELETE ON terminal_sessions BEGIN SELECT count(*) FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n); END",
			"the limit is 2 s for a DELETE",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, db := suite.NewCodevDB(t, "0s")
			dead := rig.DeadOwner(t)
			ids := strings.Split("abcdefghij", "")
			for _, id := range ids {
				db.Insert(id, "shell", dead.PID, time.Now())
			}
			db.Do("CREATE TRIGGER keep " + c.trigger)
			events := cli.Sweep().Exits(1).Events()
			suite.WantText(t, fmt.Sprint(events.Matching(rig.Failed, "")), c.want)
			db.HoldsOnly(ids...)
			if len(events) != 1 {
				t.Errorf("want one event, got %v", events)
			}
		})
	}
}
