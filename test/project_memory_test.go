package test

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
)

// These tests are about what a default source may remove in a project, and for how long it serves one.

func TestCheckedInLockIsReportedWithItsWayOut(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	record := fmt.Sprintf(`{"sessionId":"s1","pid":%d,"acquiredAt":1790000000000}`, rig.DeadOwner(t).PID)
	lock := put(t, home(cli, ".claude/scheduled_tasks.lock"), record)
	swept := cli.Sweep().Exits(0).Events()
	wantStory(t, swept, lock, staleMissing)
	wantText(t, swept.Matching(rig.Stale, lock)[0].Message, "never saw its owner", "leasereap free ")
	w := cli.Watch()
	w.Expect(rig.Stale, lock)
	w.Stop()
	wantKept(t, lock)

	wantFreedByUser(t, free(cli, lock), lock, "claude-scheduler")
	put(t, lock, record)
	wantReclaimed(t, cli.Sweep("claude-scheduler").Exits(0).Events(), lock, reclaimedMissing)
}

func TestNamedSourceRemovesBesideTheDefaultOne(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	configure(t, cli, "defaults = true"+source("pidfile", "~/tmp/pids"))
	path := put(t, home(cli, "tmp/pids/server.pid"), pidLine(rig.DeadOwner(t)))
	wantReclaimed(t, cli.Sweep().Exits(0).Events(), path, reclaimedMissing)
}

// sweepElsewhere runs a sweep whose working directory is no project.
func sweepElsewhere(t *testing.T, cli *rig.CLI, sources ...string) rig.Events {
	t.Helper()
	sweep := cli.Command(judged(cli, "sweep", sources...)...)
	sweep.Dir = rig.TempDir(t)
	return rig.StartJob(t, sweep).Wait().Exits(0).Events()
}

func TestNotedOwnerIsFreedAfterItsAgentAndSidecarHaveGone(t *testing.T) {
	t.Parallel()
	cli, agent := rig.NewCLI(t), rig.StartOwner(t)
	configure(t, cli, projectFormats)
	session := agentIn(t, cli, "work", agent.Identity)
	server, path := serverIn(t, cli, "work")
	sweepElsewhere(t, cli)
	rig.Must(t, os.Remove(session))
	server.Kill()
	wantRow(t, cli, path, "dead")
	wantStory(t, sweepElsewhere(t, cli, "server"), path) // a named source is for the working directory
	wantReclaimed(t, sweepElsewhere(t, cli), path, reclaimedMissing)
}

// endSessions has so many sessions come and go, each in a project of its own.
func endSessions(t *testing.T, cli *rig.CLI, w *rig.Watch, count int) {
	t.Helper()
	dead, before := rig.DeadOwner(t), w.Events().Count(rig.Reclaimed, "")
	for i := range count {
		cwd, err := json.Marshal(home(cli, fmt.Sprint("short/", i)))
		rig.Must(t, err)
		put(t, home(cli, fmt.Sprint("agent/short-", i, ".json")), fmt.Sprintf(`{"pid":%d,"cwd":%s}`, dead.PID, cwd))
	}
	rig.Eventually(t, "the sessions to go", func() bool { return w.Events().Count(rig.Reclaimed, "") >= before+count })
}

func TestRunningSessionKeepsItsProjectAmongManyShortOnes(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	configure(t, cli, projectFormats)
	agentIn(t, cli, "work", rig.StartOwner(t).Identity)
	w := cli.Watch()
	endSessions(t, cli, w, 300)
	rig.Eventually(t, "the oldest projects to be forgotten", func() bool { return len(stateFiles(cli, "projects")) == 1+256 })
	server, path := serverIn(t, cli, "work")
	awaitFiledNotes(t, cli, 2)
	server.Kill()
	w.Expect(rig.Reclaimed, path)
}

// putProject remembers a project in version 1 of that format, which every later version has to read.
func putProject(t *testing.T, cli *rig.CLI, project string, age time.Duration) string {
	t.Helper()
	path, err := json.Marshal(home(cli, project))
	rig.Must(t, err)
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(home(cli, project))))[:32] + ".json"
	return backdate(t, put(t, filepath.Join(stateFolder(cli, "projects"), name), fmt.Sprintf(`{"version":1,"path":%s}`, path)), age)
}

func TestOwedEventOutlastsItsAgentAndNewerProjects(t *testing.T) {
	t.Parallel()
	cli, agent := rig.NewCLI(t), rig.StartOwner(t)
	configure(t, cli, projectFormats)
	session := agentIn(t, cli, "work", agent.Identity)
	server, path := serverIn(t, cli, "work")
	w, dir := cli.Watch(), rig.MakeFolder(t, filepath.Dir(path))
	w.HangUp()
	server.Kill()
	rig.Eventually(t, "the tombstone", func() bool { return len(dir.Tombstones()) == 1 })
	w.Kill()
	rig.Must(t, os.Remove(session))
	backdate(t, stateFiles(cli, "projects")[0], 100*24*time.Hour)
	for i := range 300 {
		putProject(t, cli, fmt.Sprint("newer/", i), time.Hour)
	}
	wantReclaimed(t, sweepElsewhere(t, cli), path, reclaimedExited)
	dir.HoldsOnly()
}

func TestRememberedProjects(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
	configure(t, cli, projectFormats)
	record := func(project string) string { return put(t, home(cli, project+"/var/run/a.pid"), pidLine(dead)) }
	served, ofLaterVersion, corrupt := record("served"), record("later"), record("corrupt")
	putProject(t, cli, "served", time.Hour)
	unused := putProject(t, cli, "unused", 31*24*time.Hour)
	later := putProject(t, cli, "later", 0)
	text, err := os.ReadFile(later)
	rig.Must(t, err)
	put(t, later, strings.Replace(string(text), `"version":1`, `"version":2`, 1))
	put(t, putProject(t, cli, "corrupt", 0), `{"version":1,"pa`)

	unchanged := rig.Untouched(t, cli.Home)
	wantStory(t, sweepElsewhere(t, cli, "--dry-run"), served, staleMissing)
	unchanged()
	events := sweepElsewhere(t, cli)
	wantStory(t, events, served, staleMissing)
	wantStory(t, events, ofLaterVersion)
	wantStory(t, events, corrupt)
	wantKept(t, later)
	if rig.Exists(unused) {
		t.Error("a project that was last used 31 days ago is still remembered")
	}
}

func TestBarePathIsRemovedOnlyIfItSaysThatItHoldsAPID(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
	stories := map[string]string{
		put(t, home(cli, "st/schema.lock"), pidLine(dead)):                    staleMissing,
		put(t, home(cli, "st/lock"), pidLine(dead)):                           staleMissing,
		put(t, home(cli, "st/app.pid"), pidLine(dead)):                        reclaimedMissing,
		put(t, home(cli, "st/RUNNING_PID"), pidLine(dead)):                    reclaimedMissing,
		put(t, home(cli, "st/job.lock"), fmt.Sprintf(`{"pid":%d}`, dead.PID)): reclaimedMissing,
	}
	swept := cli.Sweep(slices.Collect(maps.Keys(stories))...).Exits(0)
	for path, story := range stories {
		wantStory(t, swept.Events(), path, story)
	}
	schema := home(cli, "st/schema.lock")
	wantKept(t, schema, home(cli, "st/lock"))
	wantText(t, swept.Stderr, "pidfile="+schema)
	wantReclaimed(t, cli.Sweep("pidfile="+schema).Exits(0).Events(), schema, reclaimedMissing)
}

func TestRunWithOtherSourcesKeepsAProjectThatHasATombstone(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	put(t, home(cli, "owes/tmp/pids/.leasereap-server.pid.owner-exited."+strings.Repeat("0", 32)), pidLine(rig.DeadOwner(t)))
	owes, idle := putProject(t, cli, "owes", 100*24*time.Hour), putProject(t, cli, "idle", 100*24*time.Hour)
	sweepElsewhere(t, cli, "claude-sessions", "claude-scheduler")
	wantKept(t, owes)
	if rig.Exists(idle) {
		t.Error("the project with no tombstone is still remembered")
	}
}
