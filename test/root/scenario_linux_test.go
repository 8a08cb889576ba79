package root

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestScenario04RecycledLockBesideAContenders(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli, hook, contender := rig.NewCLI(t), rig.StartOwnerAt(t, suite.ReusedPID, rig.Sandbox{}), rig.StartOwner(t)
		lock := func(o *rig.Owner) string {
			return rig.MakeFolder(t, cli.Path(fmt.Sprint(".claude/transcript-archive/.lock-s.", o.PID))).Path
		}
		stale, contended := suite.Backdate(t, lock(hook), 10*time.Minute), lock(contender)
		hook.Kill()
		stranger := rig.StartOwnerAt(t, suite.ReusedPID, rig.Sandbox{})
		suite.WantReclaimed(t, cli.Sweep().Exits(0).Events(), stale, suite.ReclaimedReused)
		suite.WantGoesWith(t, cli, contended, contender.Kill)
		stranger.Do(rig.Ping)
	})
}

func TestScenario11RestartedContainerRepeatsThePID(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		dir, container := rig.NewFolder(t), rig.Sandbox{Container: true}
		time.Sleep(20 * time.Millisecond) // Start times count 10 ms ticks.
		first := rig.StartOwnerIn(t, container)
		lease := dir.Take("first", first.Identity)
		first.Kill()
		time.Sleep(20 * time.Millisecond)
		second := rig.StartOwnerIn(t, container)
		if second.PID != first.PID {
			t.Fatalf("the pids are %d and %d", first.PID, second.PID)
		}
		kept := dir.Take("second", second.Identity)
		suite.WantReclaimed(t, rig.NewCLI(t).Sweep(dir.Path).Exits(0).Events(), lease.Path, suite.ReclaimedReused)
		dir.HoldsOnly(kept)
	})
}

func TestScenario23TwoContainersShareAVolume(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli, container := rig.NewCLI(t), rig.Sandbox{Container: true}
		rig.Mount(t, "tmpfs", cli.Home, "tmpfs", 0, "")
		suite.Configure(t, cli, suite.ClaimFormat+suite.Source("claim", "~/run"))
		path := suite.Put(t, cli.Path("run/a.json"), suite.EntireState("", rig.StartOwnerIn(t, container).Identity, suite.Hostname(t), ""))
		time.Sleep(20 * time.Millisecond) // The two that have pid 1 must not share a start tick.
		cli.Sandbox, cli.PidSpace = container, ""
		suite.WantStory(t, cli.Sweep().Exits(0).Events(), path, "lease-unknown other-namespace")
		suite.WantKept(t, path)
	})
}

func TestScenario27HostIsRenamed(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		suite.Unshare(t, unix.CLONE_NEWUTS)
		cli, owner := rig.NewCLI(t), rig.StartOwner(t)
		cli.PidSpace = ""
		suite.Configure(t, cli, suite.ClaimFormat+suite.Source("claim", "~/run"))
		path := suite.Put(t, cli.Path("run/a.json"), suite.EntireState("", owner.Identity, suite.Hostname(t), ""))
		suite.WantGoesWith(t, cli, path, func() {
			rig.Must(t, unix.Sethostname([]byte("renamed-2")))
			suite.WantRow(t, cli, path, "alive")
			owner.Kill()
		})
	})
}
