package plain

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestScanEscapesNames(t *testing.T) {
	t.Parallel()
	cli, owner, dir := rig.NewCLI(t), rig.StartOwner(t), rig.TempDir(t)
	const odd = "a\x1b[2J\n\"\\\u009b\u202e\xff*"
	suite.Plant(t, dir, odd+"/"+odd+".pid", suite.PIDLine(owner.Identity))
	suite.Plant(t, dir, odd+".lock/pid", suite.PIDLine(owner.Identity))
	suite.Plant(t, dir, odd+".lck", "")
	for _, args := range [][]string{{"scan", dir}, {"scan", "--json", dir}} {
		out := cli.Run(args...).Exits(0).Stdout
		if strings.ContainsAny(out, "\x1b\u009b\u202e") || strings.Contains(out, "\xff") {
			t.Errorf("%s prints %q", args, out)
		}
	}
	adoptScanConfig(t, cli, dir)
	suite.WantText(t, cli.Status().Exits(0).Stdout, "2 alive")
}

func TestScanCountsUnreadableFoldersAndOpensNoPipe(t *testing.T) {
	t.Parallel()
	cli, dir := rig.NewCLI(t), rig.TempDir(t)
	if os.Geteuid() == 0 {
		cli.Sandbox = rig.Unprivileged()
	}
	rig.Must(t, os.Mkdir(filepath.Join(dir, "closed"), 0))
	rig.Must(t, unix.Mkfifo(filepath.Join(dir, "pipe.pid"), 0o666))
	suite.WantText(t, cli.Run("scan", dir).Exits(0).Stdout, "no records", "1 folder could not be read")
}
