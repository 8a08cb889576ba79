package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
)

func free(cli *rig.CLI, args ...string) rig.Result { return cli.Run(judged(cli, "free", args...)...) }

// wantFreedByUser checks the one event of a free, and that nothing is left of the record.
func wantFreedByUser(t *testing.T, r rig.Result, path, source string) {
	t.Helper()
	events := r.Exits(0).Events()
	if len(events) != 1 || events[0].Event.Action != rig.Reclaimed || events[0].Event.Reason != "freed-by-user" || events[0].File.Path != path || events[0].Lease.Source != source {
		t.Errorf("want one event for %s of %s, got %+v", path, source, events)
	}
	if litter, _ := filepath.Glob(filepath.Join(filepath.Dir(path), ".leasereap-*")); rig.Exists(path) || len(litter) > 0 {
		t.Errorf("%s is still there, or %q", path, litter)
	}
}

// nextCommand returns the last line of explain.
func nextCommand(cli *rig.CLI, path string) string {
	lines := strings.Split(strings.TrimSpace(cli.Explain(path).Exits(0).Stdout), "\n")
	return strings.TrimSpace(lines[len(lines)-1])
}

func wantNextCommand(t *testing.T, cli *rig.CLI, verb, path string) {
	t.Helper()
	if got, want := nextCommand(cli, path), "leasereap "+strings.Join(judged(cli, verb, path), " "); got != want {
		t.Errorf("explain ends with %q, want %q", got, want)
	}
}

func TestFreeRemovesOnlyADeadOwnersRecord(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	lease, pidfile := rig.NewFolder(t).Take("session", owner.Identity), put(t, home(cli, "run/app.pid"), pidLine(owner.Identity))
	records := map[string]string{lease.Path: "prime-agent", pidfile: "pidfile"}
	for path := range records {
		wantText(t, free(cli, "--yes", path).Exits(1).Stderr, fmt.Sprint("pid ", owner.PID), "is running")
		wantNextCommand(t, cli, "wait", path)
	}
	owner.Do(rig.Ping)
	owner.Kill()
	for path, source := range records {
		wantNextCommand(t, cli, "free", path)
		wantFreedByUser(t, free(cli, path), path, source)
		wantText(t, free(cli, path).Exits(0).Stderr, "missing")
	}
}

func TestFreeWaitsForTheProgramsGuard(t *testing.T) {
	t.Parallel()
	cli, lease := rig.NewCLI(t), rig.NewFolder(t).Take("session", rig.DeadOwner(t))
	rig.Must(t, os.Mkdir(lease.GuardPath(), 0o700))
	job := cli.Start(judged(cli, "free", lease.Path)...)
	time.Sleep(time.Second)
	lease.Present()
	rig.Must(t, os.Remove(lease.GuardPath()))
	wantFreedByUser(t, job.Wait(), lease.Path, "prime-agent")
}

func TestScenario41FreeRemovesALockDirectoryThatNamesNobody(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := home(cli, "app/state.lock")
	rig.Must(t, os.MkdirAll(path, 0o700))
	backdate(t, path, time.Hour)
	wantText(t, cli.Run("scan", home(cli, "app")).Exits(0).Stdout, "Ownerless", "state.lock")
	wantText(t, cli.Status(path).Exits(0).Stdout, "unknown")
	cli.Run(judged(cli, "check", path)...).Exits(3)
	wantNextCommand(t, cli, "free", path)

	wantText(t, free(cli, path).Exits(1).Stderr, "names no owner", "no terminal", "--yes")
	wantKept(t, path)
	waiter := cli.Start(judged(cli, "wait", path)...)
	wantFreedByUser(t, free(cli, "--yes", path), path, "ownerless")
	waiter.Wait().Exits(0)
	rig.Must(t, os.Mkdir(path, 0o700)) // as its program would
}

func TestFreeNeedsAYesForAnotherHostsLease(t *testing.T) {
	t.Parallel()
	cli, dir, path := newLeasePath(t)
	cli.PidSpace = ""
	put(t, filepath.Join(path, "owner.json"), `{"format":"leasereap","version":1,"pid":4242,"start":"plan9:1","host":"far","boot":"00000000-0000-0000-0000-000000000001","created":"2026-01-02T03:04:05Z"}`)
	wantText(t, cli.Run(holding(path)...).Exits(exitBusy).Stderr, `"far"`, "leasereap free "+path)
	wantText(t, free(cli, path).Exits(1).Stderr, "other-host", "--yes")
	wantFreedByUser(t, free(cli, "--yes", path), path, "leasereap")
	cli.Run(holding(path)...).Exits(0)
	dir.HoldsOnly()
}

func TestFreeRefusesWhateverTheAnswer(t *testing.T) {
	t.Parallel()
	cli, dead, live := rig.NewCLI(t), pidLine(rig.DeadOwner(t)), rig.StartOwner(t)
	put(t, home(cli, "db/ibdata1"), "")
	put(t, home(cli, "job.lock/results.csv"), "1,2\n")
	for _, c := range []struct{ file, content, why string }{
		{"pg/postmaster.pid", dead + "/data\n", "PostgreSQL"},
		{"db/host.pid", dead, "mysqld_safe"},
		{"entire-sessions/a.lock", "", "not saved"},
		{".notes.txt.swp", "b0VIM 9.0", "not saved"},
		{"site/.next/dev/lock", `{"pid":` + dead + "}", "two holders"},
		{"job.lock/pid", dead, "results.csv"},
		{"torn.pid", fmt.Sprintf(`{"pid":%d,"st`, live.PID), fmt.Sprint("pid ", live.PID)},
		{"token.lock", fmt.Sprintf("%d\nsome-token\n", live.PID), fmt.Sprint("pid ", live.PID)},
		{"yarn.lock", "# yarn lockfile v1\n", "no record"},
		{"notes.txt", dead, "no record"},
		{"site.git/work/buf.lock", "version: v1\n", "no record"},
		{"gains.json", `{"pid":` + dead + "}", "FORMAT=PATH"},
	} {
		path := put(t, home(cli, c.file), c.content)
		wantText(t, free(cli, "--yes", path).Exits(1).Stderr, c.why)
		if content, err := os.ReadFile(path); err != nil || string(content) != c.content {
			t.Errorf("%s now has %q, %v", c.file, content, err)
		}
	}
	wantText(t, free(cli, put(t, home(cli, "server.json"), `{"port":80,"pid":`+dead+"}")).Exits(1).Stderr, "may hold data")
	wantText(t, free(cli, "--yes", home(cli, "pg")).Exits(1).Stderr, "is a folder")
}

func TestEveryCommandUnderstandsTheSamePaths(t *testing.T) {
	t.Parallel()
	for file, c := range map[string]struct{ content, source string }{
		"any/pm2.pid":                       {"%d", "pm2"},
		"any/app.pid":                       {"%d", "pidfile"},
		"any/app.lock":                      {`{"pid":%d}`, "pidfile"},
		"any/build.lock/pid":                {"%d", "guess-build-lock"},
		"site/tmp/pids/server.pid":          {"%d", "rails"},
		"site/.claude/scheduled_tasks.lock": {`{"sessionId":"s","pid":%d}`, "claude-scheduler"},
		"other/.claude/daemon.lock":         {`{"pid":%d}`, "claude-daemon"},
		"other/.claude/ide/40000.lock":      {`{"pid":%d}`, "claude-ide"},
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			cli, owner := rig.NewCLI(t), rig.StartOwner(t)
			path := put(t, home(cli, file), fmt.Sprintf(c.content, owner.PID))
			record := strings.TrimSuffix(path, string(filepath.Separator)+"pid")
			if rows := cli.Rows(path); len(rows) != 1 || rows[record].Source != c.source || rows[record].Verdict != "alive" {
				t.Errorf("status gives %+v, want %s alive", rows, c.source)
			}
			wantText(t, cli.Explain(path).Exits(0).Stdout, "source    "+c.source+"\n")
			wantText(t, cli.Run(judged(cli, "check", "--json", path)...).Exits(0).Stdout, `"source":"`+c.source+`"`)
			wantText(t, cli.Run(judged(cli, "scan", "--json", filepath.Dir(record))...).Exits(0).Stdout, `"source":"`+c.source+`"`)
			owner.Kill()
			cli.Run(judged(cli, "wait", path)...).Exits(0)
			if story := cli.Sweep("--dry-run", path).Exits(0).Events().About(record); len(story) != 1 {
				t.Errorf("a dry run says %q", story)
			}
			wantFreedByUser(t, free(cli, path), record, c.source)
		})
	}
}

func TestARecordAsASourceLeavesItsNeighbours(t *testing.T) {
	t.Parallel()
	cli, dir, dead := rig.NewCLI(t), rig.NewFolder(t), rig.DeadOwner(t)
	leases := []rig.Lease{dir.Take("a", dead), dir.Take("b", dead)}
	pids := []string{put(t, home(cli, "run/pm2.pid"), pidLine(dead)), put(t, home(cli, "run/other.pid"), pidLine(dead))}
	backdate(t, home(cli, "run"), time.Minute)
	cli.Sweep(leases[0].Path, pids[0]).Exits(0)
	wantKept(t, leases[1].Path, pids[1])
	if rig.Exists(leases[0].Path) || rig.Exists(pids[0]) {
		t.Error("a record that was named is still there")
	}
}

func TestAMissingPathIsCalledMissing(t *testing.T) {
	t.Parallel()
	cli, _, path := newLeasePath(t)
	cli.Run(holding(path)...).Exits(0)
	wantText(t, cli.Explain(path).Exits(1).Stderr, "is missing")
	if text := cli.Run("check", path).Exits(4).Stdout; !strings.HasPrefix(text, "free") {
		t.Errorf("check says %q", text)
	}
	var line rig.Row
	rig.Must(t, json.Unmarshal([]byte(cli.Run("check", "--json", path).Exits(4).Stdout), &line))
	if want := (rig.Row{Path: path, Verdict: "free", Reason: "missing"}); line != want {
		t.Errorf("got %+v, want %+v", line, want)
	}
	wantText(t, cli.Run("check", put(t, home(cli, "notes.txt"), "text")).Exits(4).Stdout, "no record")
}
