package test

import (
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// stderrEvents parses the events of run.
func stderrEvents(r rig.Result) rig.Events {
	r.Stdout = r.Stderr
	return r.Events()
}

func TestRunWatchesBesideItsCommand(t *testing.T) {
	t.Parallel()
	cli, dir, owner := rig.NewCLI(t), rig.NewFolder(t), rig.StartOwner(t)
	dead, dying := dir.Take("a", rig.DeadOwner(t)), dir.Take("b", owner.Identity)
	kept := dir.Take("c", rig.StartOwner(t).Identity)
	job := cli.Start(around(judged(cli, "run", dir.Path), "say=up", "stay", "exit=42")...)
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
	wantStory(t, stderrEvents(r), dead.Path, reclaimedMissing)
	wantStory(t, stderrEvents(r), dying.Path, reclaimedExited)
	dir.HoldsOnly(kept)
}

func TestRunClearsWhatItsCommandLeaves(t *testing.T) {
	t.Parallel()
	cli, dir := rig.NewCLI(t), rig.NewFolder(t)
	cli.PidSpace = "shared" // Off Linux, a bare pid that is gone on arrival may be a VM's.
	for range 5 {
		cli.Run(around(judged(cli, "run", "pidfile="+dir.Path), "pidfile="+dir.Path+"/app.pid", "exit=3")...).Exits(3)
		dir.HoldsOnly()
	}
}

func TestScenario12RunClearsAPidFileBeforeAnExclusiveCreate(t *testing.T) {
	t.Parallel()
	cli, daemon := rig.NewCLI(t), rig.NewCLI(t)
	path := put(t, home(cli, "run/app.pid"), pidLine(rig.DeadOwner(t)))
	backdate(t, path, 24*time.Hour)
	daemon.Program = helperCommand("pidfile=" + path)
	daemon.Run().Exits(99)
	line := around(judged(cli, "run", "pidfile="+path), "pidfile="+path)
	if r := cli.Run(line...).Exits(0); stderrEvents(r).Count(rig.Reclaimed, path) == 0 {
		t.Error("no event tells of it")
	}

	// A daemon that does run keeps its file.
	put(t, path, pidLine(rig.StartOwner(t).Identity))
	defer rig.Untouched(t, path)()
	cli.Run(line...).Exits(99)
}
