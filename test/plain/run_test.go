package plain

import (
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestRunWatchesBesideItsCommand(t *testing.T) {
	t.Parallel()
	cli, dir, owner := rig.NewCLI(t), rig.NewFolder(t), rig.StartOwner(t)
	dead, dying := dir.Take("a", rig.DeadOwner(t)), dir.Take("b", owner.Identity)
	kept := dir.Take("c", rig.StartOwner(t).Identity)
	job := cli.Start(suite.Around(suite.Judged(cli, "run", dir.Path), "say=up", "stay", "exit=42")...)
	job.Line()
	if rig.Exists(dead.Path) {
		t.Error("the command started before the sweep")
	}
	dying.Intact()
	owner.Kill()
	rig.Eventually(t, "the lease to go", func() bool { return !rig.Exists(dying.Path) })
	r := job.End().Exits(42)
	if r.Stdout != "up\n" {
		t.Errorf("stdout is %q", r.Stdout)
	}
	suite.WantStory(t, suite.StderrEvents(r), dead.Path, suite.ReclaimedMissing)
	suite.WantStory(t, suite.StderrEvents(r), dying.Path, suite.ReclaimedExited)
	dir.HoldsOnly(kept)
}

func TestRunClearsWhatItsCommandLeaves(t *testing.T) {
	t.Parallel()
	cli, dir := rig.NewCLI(t), rig.NewFolder(t)
	cli.PidSpace = "shared" // Off Linux, a bare pid that is gone on arrival may be a VM's.
	for range 5 {
		cli.Run(suite.Around(suite.Judged(cli, "run", "pidfile="+dir.Path), "pidfile="+dir.Path+"/app.pid", "exit=3")...).Exits(3)
		dir.HoldsOnly()
	}
}

func TestScenario12RunClearsAPidFileBeforeAnExclusiveCreate(t *testing.T) {
	t.Parallel()
	cli, daemon := rig.NewCLI(t).VouchingOnWindows(), rig.NewCLI(t).VouchingOnWindows()
	path := suite.Put(t, cli.Path("run/app.pid"), suite.PIDLine(rig.DeadOwner(t)))
	suite.Backdate(t, path, 24*time.Hour)
	daemon.Program = suite.HelperCommand("pidfile=" + path)
	daemon.Run().Exits(99)
	line := suite.Around(suite.Judged(cli, "run", "pidfile="+path), "pidfile="+path)
	if r := cli.Run(line...).Exits(0); suite.StderrEvents(r).Count(rig.Reclaimed, path) == 0 {
		t.Error("no event tells of it")
	}

	// A daemon that does run keeps its file.
	suite.Put(t, path, suite.PIDLine(rig.StartOwner(t).Identity))
	defer rig.Untouched(t, path)()
	cli.Run(line...).Exits(99)
}
