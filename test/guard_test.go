package test

import (
	"os"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// blockedReclaim leaves a sidecar with a dead lease whose guard the test holds.
func blockedReclaim(t *testing.T, backend string) (*rig.Watch, rig.Folder, rig.Lease) {
	t.Helper()
	dir, owner := rig.NewFolder(t), rig.StartOwner(t)
	lease := dir.Take("session", owner.Identity)
	w := cliOn(t, backend).Watch(dir.Path)
	rig.Must(t, os.Mkdir(lease.GuardPath(), 0o700))
	owner.Kill()
	catchUp(t, w, dir) // A busy guard holds up no other lease.
	lease.Intact()
	return w, dir, lease
}

func TestBusyGuardDelaysTheReclaim(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		w, dir, lease := blockedReclaim(t, backend)
		rig.Must(t, os.Remove(lease.GuardPath()))
		wantFreed(t, w, dir, lease)
		wantStory(t, w.Stop(), lease.Path, reclaimedExited)
		dir.HoldsOnly()
	})
}

func TestScenario30SuccessorPublishedUnderTheGuardStays(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		successor := rig.StartOwner(t)
		w, dir, lease := blockedReclaim(t, backend)
		lease.Release()
		lease = dir.Take("session", successor.Identity)
		rig.Must(t, os.Remove(lease.GuardPath()))
		time.Sleep(300 * time.Millisecond) // Room for a retry of the old reclaim to do harm.
		catchUp(t, w, dir)
		dir.HoldsOnly(lease)

		successor.Kill()
		if e := wantFreed(t, w, dir, lease); e.Process.PID != successor.PID {
			t.Errorf("want owner %d, got %v", successor.PID, e)
		}
		wantStory(t, w.Stop(), lease.Path, reclaimedExited)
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
			if e := wantFreed(t, w, dir, lease); e.Timestamp.Sub(taken) < 5*time.Second {
				t.Errorf("broke a guard that was only %v old", e.Timestamp.Sub(taken))
			}
			wantStory(t, w.Stop(), lease.Path, reclaimedMissing)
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
