//go:build rig

package root

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// A mount over a watched folder raises no event, outside a container.
func TestChaosSafetyPassFindsANewMount(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli := childSystem{kernel: wslKernel, init: "systemd"}.enter(t)
		dir, covered, next := rig.NewFolder(t), rig.NewFolder(t), rig.NewFolder(t)
		rig.Mount(t, dir.Path, covered.Path, "", unix.MS_BIND, "") // It shows dir's own entries throughout.
		former, successor := rig.StartOwner(t), rig.StartOwner(t)
		old := covered.Take("session", former.Identity)
		next.Take("session", successor.Identity)
		dead := next.Take("dead", rig.DeadOwner(t))
		w := cli.Watch(dir.Path)
		suite.CatchUp(t, w, dir)

		rig.Mount(t, next.Path, dir.Path, "", unix.MS_BIND, "")
		rig.EventuallyAfter(t, time.Minute, "the safety pass", func() bool { return !rig.Exists(dead.Path) })
		w.Expect(rig.Reclaimed, dir.LeasePath("dead"))
		former.Kill()
		suite.CatchUp(t, w, dir)
		successor.Kill()
		if e := w.Expect(rig.Reclaimed, dir.LeasePath("session")); e.Process.PID != successor.PID {
			t.Errorf("want owner %d, got %v", successor.PID, e)
		}
		suite.WantStory(t, w.Stop(), dir.LeasePath("session"), suite.ReclaimedExited)
		covered.HoldsOnly(old)
	})
}

// Such a path reads as a link to our own root, so inotify is set on another folder.
func TestChaosSafetyPassFindsARecordInAnotherMountNamespace(t *testing.T) {
	t.Parallel()
	cli, dir := rig.NewCLI(t), rig.TempDir(t)
	rig.Need(t, rig.Root)
	resident := exec.Command("unshare", "-m", "sh", "-c", `mount -t tmpfs tmpfs "$0" && touch "$0/ready" && exec cat`, dir)
	rig.StartJob(t, resident)
	theirs := fmt.Sprintf("/proc/%d/root%s", resident.Process.Pid, dir)
	rig.Eventually(t, "the mount", func() bool { return rig.Exists(theirs + "/ready") })
	w := cli.Watch("pidfile=" + theirs)

	dead := suite.Put(t, theirs+"/a.pid", suite.PIDLine(rig.DeadOwner(t)))
	rig.EventuallyAfter(t, time.Minute, "the safety pass", func() bool { return !rig.Exists(dead) })
	w.Expect(rig.Reclaimed, dead)
}
