package root

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func listenUntilClosed(t *testing.T, path string) *net.UnixListener {
	t.Helper()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	rig.Must(t, err)
	listener.SetUnlinkOnClose(false)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestSocket29IsKeptInAnOverlaysUpperFolder(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli := rig.NewCLI(t)
		rig.Mount(t, "tmpfs", cli.Home, "tmpfs", 0, "")
		at := func(name string) string { return rig.MakeFolder(t, cli.Path(name)).Path }
		rig.Mount(t, "overlay", at("merged"), "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", at("lower"), at("upper"), at("work")))
		listenUntilClosed(t, cli.Path("merged/a.sock"))
		cli.Sweep("socket="+at("upper"), "socket="+at("merged")).Exits(0)
		suite.WantKept(t, cli.Path("upper/a.sock"))
	})
}

func TestSocketOfAServerOutsideOurContainer(t *testing.T) {
	t.Parallel()
	cli := suite.Contained(t)
	path := cli.Path("a.sock")
	listener := listenUntilClosed(t, path)
	w := cli.Watch("socket=" + cli.Home)
	suite.WantRow(t, cli, path, "alive", "socket="+cli.Home)
	rig.Must(t, listener.Close())
	w.Expect(rig.Reclaimed, path)
}

func TestSocketOfAnotherUserIsNoRecordByDefault(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root)
	cli := rig.NewCLI(t)
	path := filepath.Join(cli.Temp, "a.sock")
	rig.Must(t, listenUntilClosed(t, path).Close())
	rig.Must(t, os.Lchown(path, rig.User, rig.User))
	suite.WantStory(t, cli.Sweep().Exits(0).Events(), path)
}
