package root

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestMountInsideALease(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		dir, outside := rig.NewFolder(t), rig.NewFolder(t).Take("target", rig.DeadOwner(t))
		lease := dir.Take("session", rig.DeadOwner(t))
		point := filepath.Join(lease.Path, "extra")
		rig.Must(t, os.Mkdir(point, 0o700))
		// A bind mount has the same device number as the lease.
		rig.Mount(t, outside.Path, point, "", unix.MS_BIND, "")
		suite.WantLeftInTombstone(t, dir, lease)
		outside.Intact()
	})
}

func TestMountOnALease(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		dir, outside := rig.NewFolder(t), rig.NewFolder(t).Take("target", rig.DeadOwner(t))
		outside.Backdate(time.Now().Add(-time.Minute))
		point := dir.LeasePath("session")
		rig.Must(t, os.Mkdir(point, 0o700))
		rig.Mount(t, outside.Path, point, "", unix.MS_BIND, "")
		w := rig.NewCLI(t).Watch(dir.Path)
		w.Expect("", point)
		suite.CatchUp(t, w, dir)
		if got := w.Stop().Matching("", point); len(got) != 1 || got[0].Event.Action == rig.Reclaimed {
			t.Errorf("want one complaint, got %v", got)
		}
		outside.Intact()
	})
}

func TestFolderOnAReadOnlyMount(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		dir := rig.NewFolder(t)
		lease := dir.Take("session", rig.DeadOwner(t))
		rig.Mount(t, dir.Path, dir.Path, "", unix.MS_BIND, "")
		rig.Mount(t, "", dir.Path, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
		suite.WantOneFailure(t, rig.NewCLI(t), dir, lease.Path, "read-only file system")
		dir.HoldsOnly(lease)
	})
}
