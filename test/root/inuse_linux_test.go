package root

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// The kernel gives no file lease on another user's file.
func TestLockOnAnotherUsersFileKeepsIt(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root)
	cli := rig.NewCLI(t)
	cli.Sandbox = rig.Sandbox{UID: rig.User}
	cli.Sandbox.Give(t, rig.MakeFolder(t, cli.Path("run")).Path)
	path := suite.Put(t, cli.Path("run/app.pid"), suite.PIDLine(rig.DeadOwner(t)))
	file, err := os.Open(path)
	rig.Must(t, err)
	defer file.Close()
	rig.Must(t, unix.Flock(int(file.Fd()), unix.LOCK_EX))
	suite.WantStory(t, cli.Sweep("pidfile=~/run").Exits(0).Events(), path, suite.UnknownInUse)
	rig.Must(t, unix.Flock(int(file.Fd()), unix.LOCK_UN))
	suite.WantReclaimed(t, cli.Sweep("pidfile=~/run").Exits(0).Events(), path, suite.ReclaimedMissing)
}

func TestRootWithoutCapLeaseSeesAnOpenFile(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root, "setpriv")
	cli := rig.NewCLI(t)
	cli.Program = []string{"setpriv", "--bounding-set", "-lease", rig.Binary(t)}
	path := suite.Put(t, cli.Path("run/app.pid"), suite.PIDLine(rig.DeadOwner(t)))
	rig.Sandbox{UID: rig.User}.Give(t, path)
	file, err := os.Open(path)
	rig.Must(t, err)
	suite.WantStory(t, cli.Sweep("pidfile=~/run").Exits(0).Events(), path, suite.UnknownInUse)
	rig.Must(t, file.Close())
	suite.WantReclaimed(t, cli.Sweep("pidfile=~/run").Exits(0).Events(), path, suite.ReclaimedMissing)
}

// lowerLayer calls fill on a folder, and returns an overlay that has it below.
func lowerLayer(t *testing.T, fill func(lower rig.Folder)) rig.Folder {
	t.Helper()
	root := rig.TempDir(t)
	rig.Mount(t, "tmpfs", root, "tmpfs", 0, "")
	layer := func(name string) rig.Folder { return rig.MakeFolder(t, filepath.Join(root, name)) }
	fill(layer("lower"))
	rig.Mount(t, "overlay", layer("merged").Path, "overlay", 0,
		fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,redirect_dir=off", layer("lower").Path, layer("upper").Path, layer("work").Path))
	return layer("merged")
}

func TestSweepFreesLeasesInALowerLayer(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli, dead, stranger := rig.NewCLI(t), rig.DeadOwner(t), rig.StartOwner(t)
		reused := fmt.Sprint(".lock-s.", stranger.PID)
		dir := lowerLayer(t, func(lower rig.Folder) {
			lower.Take("dead", dead)
			suite.Put(t, filepath.Join(lower.Take("deep", dead).Path, "sub", "file"), "")
			suite.Put(t, filepath.Join(lower.Path, "a.pid"), suite.PIDLine(dead))
			suite.Backdate(t, rig.MakeFolder(t, filepath.Join(lower.Path, reused)).Path, time.Hour)
		})
		suite.Configure(t, cli, suite.Source("prime-agent", dir.Path, `contents = "any"`)+suite.Source("pidfile", dir.Path)+suite.Source("harmon", dir.Path))
		events := cli.Sweep().Exits(0).Events()
		for _, path := range []string{dir.LeasePath("dead"), dir.LeasePath("deep"), filepath.Join(dir.Path, "a.pid")} {
			suite.WantReclaimed(t, events, path, suite.ReclaimedMissing)
		}
		suite.WantReclaimed(t, events, filepath.Join(dir.Path, reused), suite.ReclaimedReused)
		dir.HoldsOnly()
	})
}

// Whatever step of the takeover a kill interrupts, the next contender gets in.
func TestHoldTakesOverALeaseInALowerLayer(t *testing.T) {
	t.Parallel()
	rig.IsolateFor(t, 5*time.Minute, func() { // each step stops a traced process hundreds of times
		cli := rig.NewCLI(t)
		for step, call := 1, "start"; call != ""; step++ {
			dir := lowerLayer(t, func(lower rig.Folder) { suite.LeaveDeadLease(t, cli, filepath.Join(lower.Path, "job.lock")) })
			path := filepath.Join(dir.Path, "job.lock")
			call = suite.KillPoint{Argv: append([]string{rig.Binary(t)}, suite.Holding(path)...), Folder: dir.Path, Step: step}.Trigger(t, cli)
			suite.WantOutput(t, cli.Run(suite.Awaiting(path, "say=in")...).Exits(0), "in\n", "")
			if rig.Exists(path) {
				t.Fatalf("after a kill at %s the next holder could not release", call)
			}
		}
	})
}
