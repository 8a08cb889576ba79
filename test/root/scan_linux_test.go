package root

import (
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestScanCrossesNoMount(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli, dir, other := rig.NewCLI(t), rig.TempDir(t), rig.TempDir(t)
		suite.Plant(t, other, "a.lock", "")
		rig.Mount(t, other, suite.Plant(t, dir, "bind mount/", ""), "", unix.MS_BIND, "")
		rig.Mount(t, "tmpfs", suite.Plant(t, dir, "tmpfs/", ""), "tmpfs", 0, "")
		path := suite.Plant(t, dir, "tmpfs/a.lock", "")
		suite.WantText(t, cli.Run("scan", dir).Exits(0).Stdout, "no records", "2 mounts not entered")
		suite.WantText(t, cli.Run("scan", filepath.Dir(path)).Exits(0).Stdout, path)
	})
}
