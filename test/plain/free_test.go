package plain

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestFreeRemovesOnlyADeadOwnersRecord(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t).VouchingOnWindows(), rig.StartOwner(t)
	lease, pidfile := rig.NewFolder(t).Take("session", owner.Identity), suite.Put(t, cli.Path("run/app.pid"), suite.PIDLine(owner.Identity))
	records := map[string]string{lease.Path: "prime-agent", pidfile: "pidfile"}
	for path := range records {
		suite.WantText(t, suite.Free(cli, "--yes", path).Exits(1).Stderr, fmt.Sprint("pid ", owner.PID), "is running")
		suite.WantNextCommand(t, cli, "wait", path)
	}
	owner.Do(rig.Ping)
	owner.Kill()
	for path, source := range records {
		suite.WantNextCommand(t, cli, "free", path)
		suite.WantFreedByUser(t, suite.Free(cli, path), path, source)
		suite.WantText(t, suite.Free(cli, path).Exits(0).Stderr, "missing")
	}
}

func TestFreeWaitsForTheProgramsGuard(t *testing.T) {
	t.Parallel()
	cli, lease := rig.NewCLI(t), rig.NewFolder(t).Take("session", rig.DeadOwner(t))
	rig.Must(t, os.Mkdir(lease.GuardPath(), 0o700))
	job := cli.Start(suite.Judged(cli, "free", lease.Path)...)
	time.Sleep(time.Second)
	lease.Present()
	rig.Must(t, os.Remove(lease.GuardPath()))
	suite.WantFreedByUser(t, job.Wait(), lease.Path, "prime-agent")
}

func TestScenario41FreeRemovesALockDirectoryThatNamesNobody(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := cli.Path("app/state.lock")
	rig.Must(t, os.MkdirAll(path, 0o700))
	suite.Backdate(t, path, time.Hour)
	suite.WantText(t, cli.Run("scan", cli.Path("app")).Exits(0).Stdout, "Ownerless", "state.lock")
	suite.WantText(t, cli.Status(path).Exits(0).Stdout, "unknown")
	cli.Run(suite.Judged(cli, "check", path)...).Exits(3)
	suite.WantNextCommand(t, cli, "free", path)

	suite.WantText(t, suite.Free(cli, path).Exits(1).Stderr, "names no owner", "no terminal", "--yes")
	suite.WantKept(t, path)
	waiter := cli.Start(suite.Judged(cli, "wait", path)...)
	suite.WantFreedByUser(t, suite.Free(cli, "--yes", path), path, "ownerless")
	waiter.Wait().Exits(0)
	rig.Must(t, os.Mkdir(path, 0o700)) // as its program would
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
			cli, owner := rig.NewCLI(t).VouchingOnWindows(), rig.StartOwner(t)
			path := suite.Put(t, cli.Path(file), fmt.Sprintf(c.content, owner.PID))
			record := strings.TrimSuffix(path, string(filepath.Separator)+"pid")
			if rows := cli.Rows(path); len(rows) != 1 || rows[record].Source != c.source || rows[record].Verdict != "alive" {
				t.Errorf("status gives %+v, want %s alive", rows, c.source)
			}
			suite.WantText(t, cli.Explain(path).Exits(0).Stdout, "source    "+c.source+"\n")
			suite.WantText(t, cli.Run(suite.Judged(cli, "check", "--json", path)...).Exits(0).Stdout, `"source":"`+c.source+`"`)
			suite.WantText(t, cli.Run(suite.Judged(cli, "scan", "--json", filepath.Dir(record))...).Exits(0).Stdout, `"source":"`+c.source+`"`)
			owner.Kill()
			cli.Run(suite.Judged(cli, "wait", path)...).Exits(0)
			if story := cli.Sweep("--dry-run", path).Exits(0).Events().About(record); len(story) != 1 {
				t.Errorf("a dry run says %q", story)
			}
			suite.WantFreedByUser(t, suite.Free(cli, path), record, c.source)
		})
	}
}

func TestARecordAsASourceLeavesItsNeighbours(t *testing.T) {
	t.Parallel()
	cli, dir, dead := rig.NewCLI(t).VouchingOnWindows(), rig.NewFolder(t), rig.DeadOwner(t)
	leases := []rig.Lease{dir.Take("a", dead), dir.Take("b", dead)}
	pids := []string{suite.Put(t, cli.Path("run/pm2.pid"), suite.PIDLine(dead)), suite.Put(t, cli.Path("run/other.pid"), suite.PIDLine(dead))}
	suite.Backdate(t, cli.Path("run"), time.Minute)
	cli.Sweep(leases[0].Path, pids[0]).Exits(0)
	suite.WantKept(t, leases[1].Path, pids[1])
	if rig.Exists(leases[0].Path) || rig.Exists(pids[0]) {
		t.Error("a record that was named is still there")
	}
}

func TestFreeNeedsAYesForAnotherHostsLease(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	cli.PidSpace = ""
	suite.Put(t, filepath.Join(path, "owner.json"), `{"format":"leasereap","version":1,"pid":4242,"start":"plan9:1","host":"far","boot":"00000000-0000-0000-0000-000000000001","created":"2026-01-02T03:04:05Z"}`)
	suite.Backdate(t, path, time.Hour)
	suite.WantText(t, cli.Run(suite.Holding(path)...).Exits(suite.ExitBusy).Stderr, `"far"`, "leasereap free "+path)
	suite.WantText(t, suite.Free(cli, path).Exits(1).Stderr, "other-host", "--yes")
	suite.WantFreedByUser(t, suite.Free(cli, "--yes", path), path, "leasereap")
	cli.Run(suite.Holding(path)...).Exits(0)
	dir.HoldsOnly()
}
