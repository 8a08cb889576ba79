package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

func TestFreeStrandsNoTombstoneWhenItsOutputIsFull(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
	intoFullDisk := func(path string, args ...string) (stderr string) {
		full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
		rig.Must(t, err)
		defer full.Close()
		var messages strings.Builder
		free := cli.Command(judged(cli, args[0], args[1:]...)...)
		free.Stdout, free.Stderr = full, &messages
		if err := free.Run(); free.ProcessState.ExitCode() != 1 || rig.Exists(path) {
			t.Fatalf("%v, and %s exists: %v\n%s", err, path, rig.Exists(path), &messages)
		}
		return messages.String()
	}
	inProject := put(t, home(cli, "work/tmp/pids/server.pid"), pidLine(dead))
	wantText(t, intoFullDisk(inProject, "free", inProject), "waits in the tombstone")
	wantStory(t, sweepElsewhere(t, cli), inProject, "lease-reclaimed freed-by-user")
	wantNames(t, cli, "work/tmp/pids")

	named := put(t, home(cli, "other/tmp/pids/server.pid"), pidLine(dead))
	intoFullDisk(named, "sweep", "rails="+filepath.Dir(named))
	wantStory(t, sweepElsewhere(t, cli), named, reclaimedMissing)

	uncovered := put(t, home(cli, "run/app.pid"), pidLine(dead))
	event, message, _ := strings.Cut(intoFullDisk(uncovered, "free", uncovered), "\n")
	wantStory(t, rig.ParseEvents(t, event+"\n"), uncovered, "lease-reclaimed freed-by-user")
	wantText(t, message, "it is freed", "no space")
	wantNames(t, cli, "run")
}

func TestMoreLiveFoldersThanDescriptors(t *testing.T) {
	t.Parallel()
	for name, sandbox := range map[string]rig.Sandbox{"on a host": {}, "in a container": {Container: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test := func() {
				const folders = 300
				cli := rig.NewCLI(t)
				cli.Sandbox.Descriptors = 256
				owners, killAll := rig.StartMany(t, folders)
				for i, owner := range owners {
					put(t, home(cli, fmt.Sprint("apps/", i, "/app.pid")), pidLine(owner))
				}
				w := cli.Watch("pidfile=~/apps/*")
				w.Expect(rig.Reclaimed, put(t, home(cli, "apps/late/app.pid"), pidLine(rig.DeadOwner(t))))
				killAll()
				rig.Eventually(t, "every record to go", func() bool {
					left, _ := filepath.Glob(home(cli, "apps/*/*"))
					return len(left) == 0
				})
				if events := w.Stop(); events.Count(rig.Reclaimed, "") != folders+1 || events.Count(rig.Failed, "") != 0 {
					t.Errorf("%d reclaims and these failures: %v", events.Count(rig.Reclaimed, ""), events.Matching(rig.Failed, ""))
				}
			}
			if sandbox.Container {
				rig.Isolate(t, test)
			} else {
				test()
			}
		})
	}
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
		wantText(t, cli.Run("config", "check", put(t, home(cli, "config.toml"), config)).Exits(2).Stderr, want)
	}
	var large strings.Builder
	for i := range 2000 {
		large.WriteString(source("pidfile", fmt.Sprint("~/", strings.Repeat("a.", 100), i), `hook = { command = ["true", """a.b.[{"""] }`))
	}
	cli.Run("config", "check", put(t, home(cli, "config.toml"), padding+large.String())).Exits(0)
}

func TestFIFOAsTheConfigIsRefused(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	config := configure(t, cli, "")
	rig.Must(t, os.Remove(config))
	rig.Must(t, unix.Mkfifo(config, 0o600))
	wantText(t, cli.Sweep().Exits(2).Stderr, config, "expected a regular file")
	cli.Sweep("--config", os.DevNull).Exits(0)
}

func TestLargeCellLeavesOnlyItsRowUnknown(t *testing.T) {
	t.Parallel()
	cli, db := newCodevDB(t, "0s")
	dead := rig.DeadOwner(t)
	db.insert("large", "shell", dead.PID, time.Now().Add(-time.Minute))
	db.insert("usual", "shell", dead.PID, time.Now())
	db.do("UPDATE terminal_sessions SET role_id = printf('%.*c', 40000000, 'x') WHERE id = 'large'")
	events := cli.Sweep().Exits(0).Events()
	wantText(t, fmt.Sprint(events.Matching(rig.Unknown, "")), "over the limit of 1 MiB")
	db.holdsOnly("large")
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
			cli, db := newCodevDB(t, "0s")
			dead := rig.DeadOwner(t)
			ids := strings.Split("abcdefghij", "")
			for _, id := range ids {
				db.insert(id, "shell", dead.PID, time.Now())
			}
			db.do("CREATE TRIGGER keep " + c.trigger)
			events := cli.Sweep().Exits(1).Events()
			wantText(t, fmt.Sprint(events.Matching(rig.Failed, "")), c.want)
			db.holdsOnly(ids...)
			if len(events) != 1 {
				t.Errorf("want one event, got %v", events)
			}
		})
	}
}
