package plain

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestSignalsEndItCleanly(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		dir, owner := rig.NewFolder(t), rig.StartOwner(t)
		lease := dir.Take("session", owner.Identity)
		for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
			if events := suite.CLIOn(t, backend).Watch(dir.Path).StopWith(sig); len(events) != 2 {
				t.Errorf("on %v, want only the start and the stop, got %v", sig, events)
			}
		}
		dir.HoldsOnly(lease)
		owner.Do(rig.Ping)
	})
}

func TestNeedsNoRoot(t *testing.T) {
	t.Parallel()
	dir, cli := rig.NewFolder(t), rig.NewCLI(t)
	cli.Sandbox = rig.Unprivileged()
	owner := rig.StartOwnerIn(t, cli.Sandbox)
	lease := dir.Take("session", owner.Identity)
	cli.Sandbox.Give(t, dir.Path)
	w := cli.Watch(dir.Path)
	dir.HoldsOnly(lease)
	owner.Kill()
	suite.WantFreed(t, w, dir, lease)
	suite.WantStory(t, w.Stop(), lease.Path, suite.ReclaimedExited)
	dir.HoldsOnly()
}

func TestIdleOnPidfdNeverWakes(t *testing.T) {
	t.Parallel()
	dir, owner := rig.NewFolder(t), rig.StartOwner(t)
	lease := dir.Take("session", owner.Identity)
	w := suite.CLIOn(t, "pidfd").Watch(dir.Path)
	suite.CatchUp(t, w, dir) // A reclaim must leave no timer behind.

	// The runtime takes a moment to settle, so any one quiet stretch will do.
	count, since := 0, time.Now()
	rig.Eventually(t, "2.5 s with no context switch", func() bool {
		time.Sleep(100 * time.Millisecond)
		if n := w.ContextSwitches(); n != count {
			count, since = n, time.Now()
		}
		return time.Since(since) > 2500*time.Millisecond
	})
	owner.Kill()
	suite.WantFreed(t, w, dir, lease)
}
