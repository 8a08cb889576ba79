package root

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// smallDisk mounts a tmpfs. fill uses it up with files of the given size, and
// returns what makes room again.
func smallDisk(t *testing.T, options string) (root string, fill func(size int) (free func())) {
	t.Helper()
	root = rig.TempDir(t)
	rig.Mount(t, "tmpfs", root, "tmpfs", 0, options)
	ballast := filepath.Join(root, "ballast")
	return root, func(size int) func() {
		err := os.Mkdir(ballast, 0o700)
		for i := 0; err == nil; i++ {
			err = os.WriteFile(filepath.Join(ballast, fmt.Sprint(i)), make([]byte, size), 0o600)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatal(err)
		}
		// All at once: during a delete of the ballast, the disk could fill up again.
		return func() { rig.Must(t, syscall.Mount("", root, "", syscall.MS_REMOUNT, "size=64m,nr_inodes=10000")) }
	}
}

func TestFullDiskUnderTheEventFile(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		disk, fill := smallDisk(t, "size=1m")
		dir, owner, log := rig.NewFolder(t), rig.StartOwner(t), filepath.Join(disk, "events")
		leases := suite.TakeMany(dir, 150, owner.Identity) // more than the rest of a 64 KiB page holds
		job := suite.WatchInto(t, rig.NewCLI(t), log, dir.Path)
		free := fill(4096)
		owner.Kill()
		suite.AwaitFree(t, leases...)
		rig.Eventually(t, "a warning", func() bool { return strings.Contains(job.Stderr(), "no space left") })
		waiting := dir.Tombstones()
		free()
		suite.AwaitNoTombstones(t, dir)
		events, torn := suite.ReadLog(t, log)
		suite.WantIDsOf(t, waiting, suite.WantDelivered(t, events, leases))
		if torn > 1 {
			t.Errorf("%d torn lines after one full disk", torn)
		}
		dir.HoldsOnly()
	})
}

func TestNoRoomForTheEventFileAtTheStart(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		disk, fill := smallDisk(t, "nr_inodes=8")
		dir, cli, log, free := rig.NewFolder(t), rig.NewCLI(t), filepath.Join(disk, "events"), fill(0)
		lease := dir.Take("session", rig.DeadOwner(t))
		cli.Start(suite.WatchLine(cli, dir.Path, "--events", log)...)
		suite.AwaitFree(t, lease)
		free()
		suite.AwaitLogged(t, log, rig.Reclaimed, lease.Path)
	})
}

func TestFullDiskUnderTheLeases(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		disk, fill := smallDisk(t, "nr_inodes=32")
		dir, owner := rig.MakeFolder(t, filepath.Join(disk, "leases")), rig.StartOwner(t)
		lease := dir.Take("session", owner.Identity)
		w := rig.NewCLI(t).Watch(dir.Path)
		free := fill(0)
		owner.Kill()
		w.Expect(rig.Failed, lease.Path)
		suite.AwaitRetries(t, w, dir)
		lease.Intact()
		free()
		suite.WantFreed(t, w, dir, lease)
		suite.WantStory(t, w.Stop(), lease.Path, "reclaim-failed disk-full", suite.ReclaimedExited)
		dir.HoldsOnly()
	})
}
