package plain

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// These tests are about what a default source may remove in a project, and for how long it serves one.

func TestCheckedInLockIsReportedWithItsWayOut(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t).VouchingOnWindows()
	record := fmt.Sprintf(`{"sessionId":"s1","pid":%d,"acquiredAt":1790000000000}`, rig.DeadOwner(t).PID)
	lock := suite.Put(t, cli.Path(".claude/scheduled_tasks.lock"), record)
	swept := cli.Sweep().Exits(0).Events()
	suite.WantStory(t, swept, lock, staleMissing)
	suite.WantText(t, swept.Matching(rig.Stale, lock)[0].Message, "never saw its owner", "leasereap free ")
	w := cli.Watch()
	w.Expect(rig.Stale, lock)
	w.Stop()
	suite.WantKept(t, lock)

	suite.WantFreedByUser(t, suite.Free(cli, lock), lock, "claude-scheduler")
	suite.Put(t, lock, record)
	suite.WantReclaimed(t, cli.Sweep("claude-scheduler").Exits(0).Events(), lock, suite.ReclaimedMissing)
}

func TestNamedSourceRemovesBesideTheDefaultOne(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t).VouchingOnWindows()
	suite.Configure(t, cli, "defaults = true"+suite.Source("pidfile", "~/tmp/pids"))
	path := suite.Put(t, cli.Path("tmp/pids/server.pid"), suite.PIDLine(rig.DeadOwner(t)))
	suite.WantReclaimed(t, cli.Sweep().Exits(0).Events(), path, suite.ReclaimedMissing)
}

// sweepElsewhere runs a sweep whose working directory is no project.
func sweepElsewhere(t *testing.T, cli *rig.CLI, sources ...string) rig.Events {
	t.Helper()
	sweep := cli.Command(suite.Judged(cli, "sweep", sources...)...)
	sweep.Dir = rig.TempDir(t)
	return rig.StartJob(t, sweep).Wait().Exits(0).Events()
}

func TestNotedOwnerIsFreedAfterItsAgentAndSidecarHaveGone(t *testing.T) {
	t.Parallel()
	cli, agent := rig.NewCLI(t), rig.StartOwner(t)
	suite.Configure(t, cli, suite.ProjectFormats)
	session := suite.AgentIn(t, cli, "work", agent.Identity)
	server, path := serverIn(t, cli, "work")
	sweepElsewhere(t, cli)
	rig.Must(t, os.Remove(session))
	server.Kill()
	suite.WantRow(t, cli, path, "dead")
	suite.WantStory(t, sweepElsewhere(t, cli, "server"), path) // a named source is for the working directory
	suite.WantReclaimed(t, sweepElsewhere(t, cli), path, suite.ReclaimedMissing)
}

// endSessions has so many sessions come and go, each in a project of its own.
func endSessions(t *testing.T, cli *rig.CLI, w *rig.Watch, count int) {
	t.Helper()
	dead, before := rig.DeadOwner(t), w.Events().Count(rig.Reclaimed, "")
	for i := range count {
		cwd, err := json.Marshal(cli.Path(fmt.Sprint("short/", i)))
		rig.Must(t, err)
		suite.Put(t, cli.Path(fmt.Sprint("agent/short-", i, ".json")), fmt.Sprintf(`{"pid":%d,"cwd":%s}`, dead.PID, cwd))
	}
	rig.Eventually(t, "the sessions to go", func() bool { return w.Events().Count(rig.Reclaimed, "") >= before+count })
}

func TestRunningSessionKeepsItsProjectAmongManyShortOnes(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t).Vouching()
	suite.Configure(t, cli, suite.ProjectFormats)
	suite.AgentIn(t, cli, "work", rig.StartOwner(t).Identity)
	w := cli.Watch()
	endSessions(t, cli, w, 300)
	rig.Eventually(t, "the oldest projects to be forgotten", func() bool { return len(suite.StateFiles(cli, "projects")) == 1+256 })
	server, path := serverIn(t, cli, "work")
	suite.AwaitFiledNotes(t, cli, 2)
	server.Kill()
	w.Expect(rig.Reclaimed, path)
}

// putProject remembers a project in version 1 of that format, which every later version has to read.
func putProject(t *testing.T, cli *rig.CLI, project string, age time.Duration) string {
	t.Helper()
	path, err := json.Marshal(cli.Path(project))
	rig.Must(t, err)
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(cli.Path(project))))[:32] + ".json"
	return suite.Backdate(t, suite.Put(t, filepath.Join(suite.StateFolder(cli, "projects"), name), fmt.Sprintf(`{"version":1,"path":%s}`, path)), age)
}

func TestOwedEventOutlastsItsAgentAndNewerProjects(t *testing.T) {
	t.Parallel()
	cli, agent := rig.NewCLI(t).Vouching(), rig.StartOwner(t)
	suite.Configure(t, cli, suite.ProjectFormats)
	session := suite.AgentIn(t, cli, "work", agent.Identity)
	server, path := serverIn(t, cli, "work")
	w, dir := cli.Watch(), rig.MakeFolder(t, filepath.Dir(path))
	w.HangUp()
	server.Kill()
	rig.Eventually(t, "the tombstone", func() bool { return len(dir.Tombstones()) == 1 })
	w.Kill()
	rig.Must(t, os.Remove(session))
	suite.Backdate(t, suite.StateFiles(cli, "projects")[0], 100*24*time.Hour)
	for i := range 300 {
		putProject(t, cli, fmt.Sprint("newer/", i), time.Hour)
	}
	suite.WantReclaimed(t, sweepElsewhere(t, cli), path, suite.ReclaimedExited)
	dir.HoldsOnly()
}

func TestRememberedProjects(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t).VouchingOnWindows(), rig.DeadOwner(t)
	suite.Configure(t, cli, suite.ProjectFormats)
	record := func(project string) string {
		return suite.Put(t, cli.Path(project+"/var/run/a.pid"), suite.PIDLine(dead))
	}
	served, ofLaterVersion, corrupt := record("served"), record("later"), record("corrupt")
	putProject(t, cli, "served", time.Hour)
	unused := putProject(t, cli, "unused", 31*24*time.Hour)
	later := putProject(t, cli, "later", 0)
	text, err := os.ReadFile(later)
	rig.Must(t, err)
	suite.Put(t, later, strings.Replace(string(text), `"version":1`, `"version":2`, 1))
	suite.Put(t, putProject(t, cli, "corrupt", 0), `{"version":1,"pa`)

	unchanged := rig.Untouched(t, cli.Home)
	suite.WantStory(t, sweepElsewhere(t, cli, "--dry-run"), served, staleMissing)
	unchanged()
	events := sweepElsewhere(t, cli)
	suite.WantStory(t, events, served, staleMissing)
	suite.WantStory(t, events, ofLaterVersion)
	suite.WantStory(t, events, corrupt)
	suite.WantKept(t, later)
	if rig.Exists(unused) {
		t.Error("a project that was last used 31 days ago is still remembered")
	}
}

func TestBarePathIsRemovedOnlyIfItSaysThatItHoldsAPID(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t).VouchingOnWindows(), rig.DeadOwner(t)
	stories := map[string]string{
		suite.Put(t, cli.Path("st/schema.lock"), suite.PIDLine(dead)):              staleMissing,
		suite.Put(t, cli.Path("st/lock"), suite.PIDLine(dead)):                     staleMissing,
		suite.Put(t, cli.Path("st/app.pid"), suite.PIDLine(dead)):                  suite.ReclaimedMissing,
		suite.Put(t, cli.Path("st/RUNNING_PID"), suite.PIDLine(dead)):              suite.ReclaimedMissing,
		suite.Put(t, cli.Path("st/job.lock"), fmt.Sprintf(`{"pid":%d}`, dead.PID)): suite.ReclaimedMissing,
	}
	swept := cli.Sweep(slices.Collect(maps.Keys(stories))...).Exits(0)
	for path, story := range stories {
		suite.WantStory(t, swept.Events(), path, story)
	}
	schema := cli.Path("st/schema.lock")
	suite.WantKept(t, schema, cli.Path("st/lock"))
	suite.WantText(t, swept.Stderr, "pidfile="+schema)
	suite.WantReclaimed(t, cli.Sweep("pidfile="+schema).Exits(0).Events(), schema, suite.ReclaimedMissing)
}

func TestRunWithOtherSourcesKeepsAProjectThatHasATombstone(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t).VouchingOnWindows()
	suite.Put(t, cli.Path("owes/tmp/pids/.leasereap-server.pid.owner-exited."+strings.Repeat("0", 32)), suite.PIDLine(rig.DeadOwner(t)))
	owes, idle := putProject(t, cli, "owes", 100*24*time.Hour), putProject(t, cli, "idle", 100*24*time.Hour)
	sweepElsewhere(t, cli, "claude-sessions", "claude-scheduler")
	suite.WantKept(t, owes)
	if rig.Exists(idle) {
		t.Error("the project with no tombstone is still remembered")
	}
}
