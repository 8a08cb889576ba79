package plain

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// make test-macos-logic runs these on Linux.

func TestFoldersThatFsnotifyMayNotOpenAreServedToo(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	suite.PutLink(t, cli.Path("apps/link/other"), "nowhere")
	rig.MakeFolder(t, cli.Path("apps/grows"))
	w := cli.Watch("pidfile=~/apps/*")
	for i := range 300 {
		suite.Put(t, cli.Path(fmt.Sprint("apps/grows/", i)), "")
	}
	for _, app := range []string{"link", "grows"} {
		owner := rig.StartOwner(t)
		path := suite.Put(t, cli.Path("apps/"+app+"/a.pid"), suite.PIDLine(owner.Identity))
		suite.AwaitSeen(t, w, owner.PID)
		owner.Kill()
		w.Expect(rig.Reclaimed, path)
	}
}

func TestRenamedAncestorIsNoticed(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := cli.Path("a/b/c/d/leases")
	rig.MakeFolder(t, path)
	w := cli.Watch(path)
	rig.Must(t, os.Rename(cli.Path("a"), cli.Path("old")))
	suite.CatchUp(t, w, rig.MakeFolder(t, path))
}

func TestOwnLeaseOutlastsTheMacsName(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := cli.Path("job")
	cli.Run("acquire", "--pid", fmt.Sprint(owner.PID), path).Exits(0)
	owner.Kill()
	replace := func(key, value string) {
		record, err := os.ReadFile(path + "/owner.json")
		rig.Must(t, err)
		suite.Put(t, path+"/owner.json", regexp.MustCompile(`"`+key+`": ".+"`).ReplaceAllString(string(record), `"`+key+`": "`+value+`"`))
	}
	replace("host", "dhcp-7.example.org")
	cli.Run("check", path).Exits(1)
	replace("boot", "0b7e1c52-6f0a-4d3e-9c41-2a5d8e7f9b10")
	cli.Run("check", path).Exits(1)
	replace("machine", "another")
	cli.Run("check", path).Exits(3)
}

func TestSocketGoesWithItsServerOnAMac(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	cli.Dir = rig.MakeFolder(t, cli.Path(strings.Repeat("long", 25))).Path
	w, server := cli.Watch(), exec.Command("perl", "-MIO::Socket::UNIX", "-e", `$s = IO::Socket::UNIX->new(Local => "a.sock", Listen => 1); <STDIN>`)
	server.Dir = cli.Dir
	job := rig.StartJob(t, server)
	suite.AwaitSeen(t, w, job.Pid)
	job.Kill()
	w.Expect(rig.Reclaimed, cli.Dir+"/a.sock")
}
