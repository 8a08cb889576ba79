package plain

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// blockedReclaims leaves a sidecar with n dead leases whose guards the test holds.
func blockedReclaims(t *testing.T, backend string, n int) (*rig.Watch, rig.Folder, []rig.Lease) {
	t.Helper()
	dir, owner, leases := rig.NewFolder(t), rig.StartOwner(t), make([]rig.Lease, n)
	for i := range leases {
		leases[i] = dir.Take(fmt.Sprint("session-", i), owner.Identity)
	}
	w := suite.CLIOn(t, backend).Watch(dir.Path)
	for _, lease := range leases {
		rig.Must(t, os.Mkdir(lease.GuardPath(), 0o700))
	}
	owner.Kill()
	suite.CatchUp(t, w, dir) // A busy guard holds up no other lease.
	for _, lease := range leases {
		lease.Present()
	}
	return w, dir, leases
}

func TestBusyGuardDelaysTheReclaim(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		w, dir, blocked := blockedReclaims(t, backend, 1)
		lease := blocked[0]
		rig.Must(t, os.Remove(lease.GuardPath()))
		suite.WantFreed(t, w, dir, lease)
		suite.WantStory(t, w.Stop(), lease.Path, suite.ReclaimedExited)
		dir.HoldsOnly()
	})
}

func TestScenario30SuccessorPublishedUnderTheGuardStays(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		successor := rig.StartOwner(t)
		w, dir, blocked := blockedReclaims(t, backend, 3)
		blocked[0].Release()
		lease := dir.Take("session-0", successor.Identity)
		rig.Must(t, os.Remove(lease.GuardPath()))
		// Only a retry frees the others, so the old reclaim has had its retry too.
		for _, other := range blocked[1:] {
			rig.Must(t, os.Remove(other.GuardPath()))
			suite.WantFreed(t, w, dir, other)
		}
		suite.CatchUp(t, w, dir)
		dir.HoldsOnly(lease)

		successor.Kill()
		if e := suite.WantFreed(t, w, dir, lease); e.Process.PID != successor.PID {
			t.Errorf("want owner %d, got %v", successor.PID, e)
		}
		suite.WantStory(t, w.Stop(), lease.Path, suite.ReclaimedExited)
	})
}

func TestStaleGuardIsBroken(t *testing.T) {
	t.Parallel()
	// The younger guard goes stale only while the sidecar waits for it.
	for _, age := range []time.Duration{time.Minute, 4 * time.Second} {
		t.Run(age.String(), func(t *testing.T) {
			t.Parallel()
			rig.Binary(t) // A build would use up the guard's last second.
			dir := rig.NewFolder(t)
			lease := dir.Take("session", rig.DeadOwner(t))
			taken := time.Now().Add(-age)
			rig.Must(t, os.Mkdir(lease.GuardPath(), 0o700))
			rig.Must(t, os.Chtimes(lease.GuardPath(), taken, taken))
			w := rig.NewCLI(t).Watch(dir.Path)
			if e := suite.WantFreed(t, w, dir, lease); e.Timestamp.Sub(taken) < 5*time.Second {
				t.Errorf("broke a guard that was only %v old", e.Timestamp.Sub(taken))
			}
			suite.WantStory(t, w.Stop(), lease.Path, suite.ReclaimedMissing)
			dir.HoldsOnly()
		})
	}
}

func TestGuardIsLeftAloneWhileTheOwnerLives(t *testing.T) {
	t.Parallel()
	dir, cli := rig.NewFolder(t), rig.NewCLI(t)
	dir.Take("unguarded", rig.StartOwner(t).Identity)
	guard := dir.Take("guarded", rig.StartOwner(t).Identity).GuardPath()
	longAgo := time.Now().Add(-time.Hour)
	rig.Must(t, os.Mkdir(guard, 0o700))
	rig.Must(t, os.Chtimes(guard, longAgo, longAgo))
	rig.Must(t, os.Chtimes(dir.Path, longAgo, longAgo))
	untouched := rig.Untouched(t, dir.Path)
	cli.Sweep(dir.Path).Exits(0)
	cli.Watch(dir.Path).Stop()
	untouched()
}
