package plain

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestFixPrintsTaskkillForAnOrphan(t *testing.T) {
	t.Parallel()
	line := suite.HelperCommand(append([]string{"spawn"}, suite.HelperCommand("pid", "stay")...)...)
	launcher := exec.Command(line[0], line[1:]...)
	stdin, feed, err := os.Pipe()
	rig.Must(t, err)
	defer feed.Close()
	defer stdin.Close()
	cli := rig.NewCLI(t)
	cli.Dir = rig.MakeFolder(t, cli.Path("app")).Path
	launcher.Stdin, launcher.Dir = stdin, cli.Dir
	stdout, err := launcher.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, launcher.Start())
	var pid string
	_, err = fmt.Fscan(stdout, &pid)
	rig.Must(t, err)
	suite.Fix(t, cli, 4, "")
	rig.Must(t, launcher.Process.Kill())
	_, err = launcher.Process.Wait()
	rig.Must(t, err)
	suite.Fix(t, cli, 4, "") // somebody still reads its output
	rig.Must(t, stdout.Close())
	if finds := suite.Fix(t, cli, 1, ""); !slices.Equal(finds[0].Next, []string{"taskkill", "-F", "-PID", pid}) {
		t.Errorf("want taskkill, got %+v", finds)
	}
	feed.Close()
	rig.Eventually(t, "the orphan to end", func() bool { return cli.Run("fix").Code == 4 })
}

func TestProjectCanBeRenamedWhileItIsServed(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	suite.Configure(t, cli, suite.ProjectFormats)
	suite.AgentIn(t, cli, "work", rig.StartOwner(t).Identity)
	w := cli.Watch()
	suite.Put(t, cli.Path("work/var/run/a.pid"), suite.PIDLine(owner.Identity))
	suite.AwaitSeen(t, w, owner.PID)
	// A poll has the folder open for a moment.
	rig.Eventually(t, "the rename", func() bool { return os.Rename(cli.Path("work"), cli.Path("renamed")) == nil })
}
