package test

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

func TestExplainAdvisesNoKillOfAHoldInAContainer(t *testing.T) {
	t.Parallel()
	cli, _, path := newLeasePath(t)
	for _, inner := range []int{0, 5000} {
		inside := contained(t)
		inside.Sandbox.InnerPID = inner
		job := inside.Start(holding(path, "say=up", "stay")...)
		job.Line()
		wantAdvice(t, cli, path, "wait", "locked", "owner-runs")
		job.End().Exits(0)
	}
}

func TestFreeSparesALiveSocketInAnyFormat(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := home(cli, "a.sock")
	listener := listenAt(t, path)
	wantAdvice(t, cli, "pidfile="+path, "wait", "bound", "unproven")
	wantText(t, free(cli, "--yes", "pidfile="+path).Exits(1).Stderr, "it is a socket")
	wantKept(t, path)
	rig.Must(t, listener.Close())
	wantAdvice(t, cli, "pidfile="+path, "free", "unproven")
}

func TestCheckAdvisesNoFreeOfALockedFile(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := backdate(t, put(t, home(cli, "job.lock"), ""), time.Hour)
	file, err := os.Open(path)
	rig.Must(t, err)
	defer file.Close()
	rig.Must(t, unix.Flock(int(file.Fd()), unix.LOCK_EX))
	if said := cli.Run(judged(cli, "check", "--json", path)...).Exits(3).Stdout; strings.Contains(said, "leasereap free") || !strings.Contains(said, "kernel lock") {
		t.Errorf("check says %s", said)
	}
}

func TestAFIFONamedDotGitHangsNothing(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := put(t, home(cli, "repo/sub/index.lock"), "")
	rig.Must(t, unix.Mkfifo(home(cli, "repo/.git"), 0o600))
	cli.Explain(path).Exits(0)
	cli.Explain(home(cli, "repo/.git/index.lock")).Exits(1)
}
