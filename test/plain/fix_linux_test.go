package plain

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestFixFreesADeadSocket(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	cli.Dir = rig.TempDir(t)
	path, hidden := cli.Temp+"/widget/server.sock", cli.Path(".widget/control/d")
	server := startServer(t, cli, path, "listen", "stay")
	message := "listen unix " + path + ": bind: address already in use"
	if finds := suite.Fix(t, cli, 1, message, "--yes"); finds[0].Holders[0].PID != server.Pid || finds[0].Next[0] == "kill" {
		t.Errorf("want the live server, got %+v", finds)
	}
	server.Kill()
	startServer(t, cli, hidden, "stay").Kill()
	suite.Backdate(t, path, time.Minute)
	if finds := suite.Fix(t, cli, 4, "", "--yes"); len(finds) != 2 || finds[0].Path != hidden || finds[1].Path != path {
		t.Errorf("want both sockets, the newest first, got %+v", finds)
	}
	suite.WantKept(t, path, hidden)
	suite.Fix(t, cli, 0, message, "--yes")
	startServer(t, cli, path, "stay")
}

func TestFixTakesALinkForTheRecord(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	inner := suite.Put(t, cli.Path("state/.job-lock.owner.Xy12/pid"), suite.PIDLine(rig.DeadOwner(t)))
	link := suite.PutLink(t, cli.Path("state/.job-lock"), ".job-lock.owner.Xy12")
	if finds := suite.Fix(t, cli, 1, ""); len(finds) != 1 || finds[0].Path != link {
		t.Errorf("want only the link, got %+v", finds)
	}
	suite.Fix(t, cli, 0, "", "--yes", inner)
	rig.MakeFolder(t, cli.Path("state")).HoldsOnly()
}

func TestFixKeepsALockWithAHeartbeat(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := cli.Path("a.lock")
	rig.Must(t, os.Mkdir(path, 0o700))
	fix := cli.Start("fix", "--yes", path)
	rig.Eventually(t, "fix to wait", func() bool { return strings.Contains(fix.Stderr(), "waiting") })
	rig.Must(t, os.Chtimes(path, time.Now(), time.Now()))
	suite.WantText(t, fix.Wait().Exits(1).Stdout, "is in use", "keeps touching it")
	suite.WantKept(t, path)
}

func TestFixAsksOnTheTerminalThoughStdinIsTheText(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	paths := []string{suite.Put(t, cli.Path("a.pid"), suite.PIDLine(rig.DeadOwner(t))), suite.Put(t, cli.Path("b.lock"), "")}
	suite.Backdate(t, cli.Home, time.Minute)
	term := suite.StartOnTerminal(t, suite.ShellOf(cli).Command(`echo a.pid b.lock | "$0" fix --pid-space shared -; echo "code $?"`, rig.Binary(t)))
	term.Await("Free it?")
	term.Press("y\n")
	term.Await("although nothing proves")
	term.Press("n\n")
	term.Await("code 1")
	if rig.Exists(paths[0]) || !rig.Exists(paths[1]) {
		t.Errorf("want only the first freed:\n%s", term.Text())
	}
}

func TestFixRememberKeepsTheModeAndTheDefaults(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	suite.Fix(t, cli, 0, "", "--yes", "--remember", suite.Put(t, cli.Path("a[1].pid"), suite.PIDLine(rig.DeadOwner(t))))
	config := cli.Path("xdg_config_home/leasereap/config.toml")
	rig.Must(t, os.Chmod(config, 0o640))
	suite.Fix(t, cli, 0, "", "--yes", "--remember", suite.Put(t, cli.Path("b.pid"), suite.PIDLine(rig.DeadOwner(t))))
	if info, err := os.Stat(config); err != nil || info.Mode() != 0o640 {
		t.Errorf("the config is now %v, %v", info, err)
	}
	suite.WantText(t, cli.Run("config", "check").Exits(0).Stdout, "git-locks", "b.pid")
	path, other := suite.Put(t, cli.Path("a[1].pid"), suite.PIDLine(rig.DeadOwner(t))), suite.Put(t, cli.Path("a1.pid"), suite.PIDLine(rig.DeadOwner(t)))
	suite.WantReclaimed(t, cli.Sweep().Exits(0).Events(), path, suite.ReclaimedMissing)
	suite.WantKept(t, other)
}
