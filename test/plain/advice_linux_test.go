package plain

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestFreeSparesALiveSocketInAnyFormat(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := cli.Path("a.sock")
	listener := listenAt(t, path)
	suite.WantAdvice(t, cli, "pidfile="+path, "wait", "bound", "unproven")
	suite.WantText(t, suite.Free(cli, "--yes", "pidfile="+path).Exits(1).Stderr, "it is a socket")
	suite.WantKept(t, path)
	rig.Must(t, listener.Close())
	suite.WantAdvice(t, cli, "pidfile="+path, "free", "unproven")
}

func TestCheckAdvisesNoFreeOfALockedFile(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := suite.Backdate(t, suite.Put(t, cli.Path("job.lock"), ""), time.Hour)
	file, err := os.Open(path)
	rig.Must(t, err)
	defer file.Close()
	rig.Must(t, unix.Flock(int(file.Fd()), unix.LOCK_EX))
	if said := cli.Run(suite.Judged(cli, "check", "--json", path)...).Exits(3).Stdout; strings.Contains(said, "leasereap free") || !strings.Contains(said, "kernel lock") {
		t.Errorf("check says %s", said)
	}
}

func TestAFIFONamedDotGitHangsNothing(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := suite.Put(t, cli.Path("repo/sub/index.lock"), "")
	rig.Must(t, unix.Mkfifo(cli.Path("repo/.git"), 0o600))
	cli.Explain(path).Exits(0)
	cli.Explain(cli.Path("repo/.git/index.lock")).Exits(1)
}
