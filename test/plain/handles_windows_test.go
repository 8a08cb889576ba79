package plain

import (
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/windows"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// Windows offers no way to choose a pid, so the dead owner's record is given
// that of a program which started later.
func TestScenario10StrangerInheritsThePID(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		dir, dead := rig.NewFolder(t), rig.DeadOwner(t)
		stranger := rig.StartOwner(t)
		exact := dir.Take("exact", rig.Identity{PID: stranger.PID, Fingerprint: dead.Fingerprint})
		yesterday := time.Now().Add(-24 * time.Hour)
		bare := dir.Publish("no fingerprint", rig.Record(rig.Identity{PID: stranger.PID}, yesterday))
		bare.Backdate(yesterday)
		own := dir.Take("the stranger's own", stranger.Identity)

		events := suite.CLIOn(t, backend).Sweep(dir.Path).Exits(0).Events()
		suite.WantStory(t, events, exact.Path, suite.ReclaimedReused)
		suite.WantStory(t, events, bare.Path, suite.ReclaimedReused)
		dir.HoldsOnly(own)
		stranger.Do(rig.Ping)
	})
}

// openUnshared opens a file or directory as most programs do: nobody may delete
// or rename it meanwhile.
func openUnshared(t *testing.T, path string) *os.File {
	t.Helper()
	h, err := windows.CreateFile(windows.StringToUTF16Ptr(path), windows.GENERIC_READ, windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE,
		nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	rig.Must(t, err)
	f := os.NewFile(uintptr(h), path)
	t.Cleanup(func() { f.Close() })
	return f
}

func TestScenario18OpenHandleDelaysTheReclaim(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		dir, owner, other := rig.NewFolder(t), rig.StartOwner(t), rig.StartOwner(t)
		lease, free := dir.Take("open", owner.Identity), dir.Take("free", other.Identity)
		w := suite.CLIOn(t, backend).Watch(dir.Path)
		handle := openUnshared(t, lease.Path)
		owner.Kill()
		other.Kill()
		suite.WantFreed(t, w, dir, free)
		lease.Present()
		suite.WantStory(t, w.Events(), lease.Path)

		rig.Must(t, handle.Close())
		suite.WantFreed(t, w, dir, lease)
		suite.WantStory(t, w.Stop(), lease.Path, suite.ReclaimedExited)
		dir.HoldsOnly()
	})
}

func TestScenario19OwnerDeletesItsWatchedLease(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		dir, owner := rig.NewFolder(t), rig.StartOwner(t)
		var leases []rig.Lease
		for i := range 40 { // enough that the releases overlap the writing of the notes
			leases = append(leases, dir.Take(fmt.Sprint(i), owner.Identity))
		}
		w := suite.CLIOn(t, backend).Watch(dir.Path)
		for i, lease := range leases { // Not Release: each step has to work at the first try.
			if i%2 == 0 {
				rig.Must(t, os.Rename(lease.Path, lease.Path+".stale-1"))
				lease.Path += ".stale-1"
			}
			rig.Must(t, os.Remove(lease.RecordPath()))
			rig.Must(t, os.Remove(lease.Path))
		}
		suite.CatchUp(t, w, dir)
		dir.HoldsOnly()
	})
}

// One call to WaitForMultipleObjects takes 64 handles at most.
func TestOver64Owners(t *testing.T) {
	t.Parallel()
	dir := rig.NewFolder(t)
	owners := map[*rig.Owner]rig.Lease{}
	for i := range 70 {
		owner := rig.StartOwner(t)
		owners[owner] = dir.Take(fmt.Sprint(i), owner.Identity)
	}
	w := suite.CLIOn(t, "handle").Watch(dir.Path)
	for owner, lease := range owners {
		lease.Intact()
		owner.Kill()
		if e := w.Expect(rig.Reclaimed, lease.Path); e.Lease.Backend != "handle" || e.Event.Reason != "owner-exited" {
			t.Errorf("want an exit heard through a handle, got %v", e)
		}
	}
	rig.Eventually(t, "an empty folder", func() bool { return len(dir.Names()) == 0 })
}
