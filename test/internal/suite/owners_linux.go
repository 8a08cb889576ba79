package suite

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// PIDOnly is an identity as a writer that knows no fingerprint records it.
func PIDOnly(id rig.Identity) rig.Identity { return rig.Identity{PID: id.PID} }

// WantKeptUntilKilled checks that an owner's leases, with and without its
// fingerprint, are judged alive and last exactly as long as it does.
func WantKeptUntilKilled(t *testing.T, cli *rig.CLI, owner *rig.Owner, whileWatched func()) {
	t.Helper()
	dir := rig.NewFolder(t)
	leases := []rig.Lease{dir.Take("exact", owner.Identity), dir.Take("pid only", PIDOnly(owner.Identity))}
	w := cli.Watch(dir.Path)
	whileWatched()
	CatchUp(t, w, dir)
	// These two meet the owner afresh, as it is now.
	cli.Sweep(dir.Path).Exits(0)
	for _, lease := range leases {
		WantVerdict(t, cli, dir, lease, "alive")
	}
	dir.HoldsOnly(leases...)

	owner.Kill()
	for _, lease := range leases {
		WantFreed(t, w, dir, lease)
	}
	WantStory(t, w.Stop(), leases[0].Path, ReclaimedExited)
}

// ReusedPID is the pid that isolated tests give first to an owner and then to
// a stranger.
const ReusedPID = 5000

// WantReuseSeen checks that the lease goes and the stranger comes to no harm.
func WantReuseSeen(t *testing.T, cli *rig.CLI, dir rig.Folder, lease rig.Lease, stranger *rig.Owner) {
	t.Helper()
	w := cli.Watch(dir.Path)
	WantFreed(t, w, dir, lease)
	WantStory(t, w.Stop(), lease.Path, ReclaimedReused)
	dir.HoldsOnly()
	stranger.Do(rig.Ping)
}

// ReusedWhileWatched has the sidecar miss the moment when the pid is free, and the stranger has
// taken a lease of its own by the time it looks.
func ReusedWhileWatched(t *testing.T, cli *rig.CLI, dir rig.Folder) {
	owner := rig.StartOwnerAt(t, ReusedPID, rig.Sandbox{})
	lease := dir.Take("owner", owner.Identity)
	w := cli.Watch(dir.Path)
	var stranger *rig.Owner
	var kept rig.Lease
	w.Frozen(func() {
		owner.Kill()
		stranger = rig.StartOwnerAt(t, ReusedPID, rig.Sandbox{})
		kept = dir.Take("stranger", stranger.Identity)
	})
	WantFreed(t, w, dir, lease)
	CatchUp(t, w, dir)
	dir.HoldsOnly(kept)
	stranger.Kill()
	WantFreed(t, w, dir, kept)
	WantStory(t, w.Stop(), kept.Path, ReclaimedExited)
}

// ReusedByAHiddenApp checks a lease whose pid has gone to another user's hidden process.
func ReusedByAHiddenApp(t *testing.T, cli *rig.CLI, dir rig.Folder) {
	rig.HidePIDs(t)
	cli.Sandbox = rig.Sandbox{UID: rig.User}
	owner := rig.StartOwnerAt(t, ReusedPID, cli.Sandbox)
	lease := dir.Take("session", owner.Identity)
	cli.Sandbox.Give(t, dir.Path)
	owner.Kill()
	WantReuseSeen(t, cli, dir, lease, rig.StartOwnerAt(t, ReusedPID, rig.Sandbox{UID: rig.OtherUser}))
}
