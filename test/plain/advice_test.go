package plain

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
	"github.com/leasereap/leasereap/watcher/process"
)

func TestExplainJSON(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t).VouchingOnWindows(), rig.StartOwner(t)
	path := suite.Put(t, cli.Path("run/app.pid"), suite.PIDLine(owner.Identity))
	e := suite.WantAdvice(t, cli, path, "wait", "owner-runs")
	if e.Row != cli.Rows(path)[path] || len(e.Holders) != 1 || e.Holders[0].PID != owner.PID || !slices.Equal(e.Holders[0].Holds, []string{"named"}) {
		t.Errorf("want status's fields and the owner as the holder, got %+v", e)
	}
	owner.Kill()
	cli.Run(suite.WantAdvice(t, cli, path, "free").Next[1:]...).Exits(0)
	if e := suite.WantAdvice(t, cli, path, ""); e.Verdict != "free" {
		t.Errorf("a missing record is %+v", e)
	}
}

func TestConsentSparesAProcessThatAClockStepCouldExplain(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	path, written := suite.Put(t, cli.Path("app.pid"), suite.PIDLine(owner.Identity)), process.Now().Started(process.Inspect(owner.PID).Start).Add(-time.Second)
	rig.Must(t, os.Chtimes(path, written, written))
	if e := suite.WantAdvice(t, cli, path, "wait", "may-be-owner", "unproven"); e.Reason != "clock-uncertain" {
		t.Fatalf("the verdict is %+v", e.Row)
	}
	suite.WantText(t, cli.Explain(path).Stdout, "It may be in use")
	suite.WantText(t, suite.Free(cli, "--yes", path).Exits(1).Stderr, fmt.Sprint("pid ", owner.PID), "may own it")
	suite.WantKept(t, path)
}

func TestFreeWatchesAFreshLockForAHeartbeat(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := rig.MakeFolder(t, cli.Path("state.lock")).Path
	suite.WantAdvice(t, cli, path, "free", "just-touched", "unproven")
	suite.Backdate(t, path, 0)
	job := cli.Start(suite.Judged(cli, "free", "--yes", path)...)
	rig.Eventually(t, "free to say that it waits", func() bool { return strings.Contains(job.Stderr(), "waiting up to") })
	suite.Backdate(t, path, 0)
	suite.WantText(t, job.Wait().Exits(1).Stderr, "keeps touching it")
	suite.WantKept(t, path)

	// With no further touch it goes.
	suite.Backdate(t, path, 10*time.Second)
	suite.WantFreedByUser(t, suite.Free(cli, "--yes", path), path, "ownerless")
}

func TestWaitFollowsARenameOfAFolderAbove(t *testing.T) {
	t.Parallel()
	notOnWindows(t, "a folder that is in use cannot be renamed")
	for _, renamed := range []string{"a", "a/b"} {
		cli := rig.NewCLI(t)
		path := suite.Put(t, cli.Path("a/b/app.pid"), suite.PIDLine(rig.StartOwner(t).Identity))
		waiter := cli.Start(suite.Judged(cli, "wait", path)...)
		cli.Run(suite.Judged(cli, "wait", "--timeout", "200ms", path)...).Exits(1)
		rig.Must(t, os.Rename(cli.Path(renamed), cli.Path("moved")))
		waiter.Wait().Exits(0)
	}
}
