package test

import (
	"fmt"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// reusedPID is the pid that isolated tests give first to an owner and then to
// a stranger.
const reusedPID = 5000

func TestScenario15ZombieLosesItsLease(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		dir, early, late := rig.NewFolder(t), rig.StartOwner(t), rig.StartOwner(t)
		found, watched := dir.Take("found", early.Identity), dir.Take("watched", late.Identity)
		early.Zombify()
		w := cliOn(t, backend).Watch(dir.Path)
		wantFreed(t, w, dir, found)
		late.Zombify()
		wantFreed(t, w, dir, watched)
		events := w.Stop()
		wantStory(t, events, watched.Path, reclaimedExited)
		if n := events.Count("", found.Path); n != 1 {
			t.Errorf("%d events for the zombie found at the start, want 1", n)
		}
	})
}

// wantReuseSeen checks that the lease goes and the stranger comes to no harm.
func wantReuseSeen(t *testing.T, cli *rig.CLI, dir rig.Folder, lease rig.Lease, stranger *rig.Owner) {
	t.Helper()
	w := cli.Watch(dir.Path)
	wantFreed(t, w, dir, lease)
	wantStory(t, w.Stop(), lease.Path, reclaimedReused)
	dir.HoldsOnly()
	stranger.Do(rig.Ping)
}

func TestPIDReused(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T, *rig.CLI, rig.Folder){
		"by a process":   reusedByAProcess,
		"while we watch": reusedWhileWatched,
	} {
		t.Run(name, func(t *testing.T) { withChosenPIDs(t, test) })
	}
}

func TestScenario01PIDGoesToAHiddenApp(t *testing.T)      { withChosenPIDs(t, reusedByAHiddenApp) }
func TestScenario08StrangerIsClearlyYounger(t *testing.T) { withChosenPIDs(t, reusedWithNoFingerprint) }
func TestScenario14PIDIsNowAThread(t *testing.T)          { withChosenPIDs(t, reusedByAThread) }

func withChosenPIDs(t *testing.T, test func(*testing.T, *rig.CLI, rig.Folder)) {
	t.Parallel()
	rig.EachPlainBackend(t, func(t *testing.T, backend string) {
		rig.Isolate(t, func() { test(t, cliOn(t, backend), rig.NewFolder(t)) })
	})
}

func reusedByAProcess(t *testing.T, cli *rig.CLI, dir rig.Folder) {
	owner := rig.StartOwnerAt(t, reusedPID, rig.Sandbox{})
	lease := dir.Take("session", owner.Identity)
	owner.Kill()
	wantReuseSeen(t, cli, dir, lease, rig.StartOwnerAt(t, reusedPID, rig.Sandbox{}))
}

func reusedByAThread(t *testing.T, cli *rig.CLI, dir rig.Folder) {
	owner := rig.StartOwnerAt(t, reusedPID, rig.Sandbox{})
	owner.Kill()
	stranger := rig.StartOwnerAt(t, reusedPID-1, rig.Sandbox{})
	if !rig.Exists(fmt.Sprintf("/proc/%d/task/%d", stranger.PID, reusedPID)) {
		t.Fatal("the stranger's second thread did not get the pid")
	}
	// Written last and with no fingerprint, so that being a thread is the only evidence.
	wantReuseSeen(t, cli, dir, dir.Take("session", pidOnly(owner.Identity)), stranger)
}

func reusedWithNoFingerprint(t *testing.T, cli *rig.CLI, dir rig.Folder) {
	owner := rig.StartOwnerAt(t, reusedPID, rig.Sandbox{})
	written := time.Now().Add(-10 * time.Minute) // In place of waiting out the clock margin.
	lease := dir.Publish("session", rig.Record(pidOnly(owner.Identity), written))
	lease.Backdate(written)
	owner.Kill()
	wantReuseSeen(t, cli, dir, lease, rig.StartOwnerAt(t, reusedPID, rig.Sandbox{}))
}

// The sidecar misses the moment when the pid is free, and the stranger has
// taken a lease of its own by the time it looks.
func reusedWhileWatched(t *testing.T, cli *rig.CLI, dir rig.Folder) {
	owner := rig.StartOwnerAt(t, reusedPID, rig.Sandbox{})
	lease := dir.Take("owner", owner.Identity)
	w := cli.Watch(dir.Path)
	var stranger *rig.Owner
	var kept rig.Lease
	w.Frozen(func() {
		owner.Kill()
		stranger = rig.StartOwnerAt(t, reusedPID, rig.Sandbox{})
		kept = dir.Take("stranger", stranger.Identity)
	})
	wantFreed(t, w, dir, lease)
	catchUp(t, w, dir)
	dir.HoldsOnly(kept)
	stranger.Kill()
	wantFreed(t, w, dir, kept)
	wantStory(t, w.Stop(), kept.Path, reclaimedExited)
}

func reusedByAHiddenApp(t *testing.T, cli *rig.CLI, dir rig.Folder) {
	rig.HidePIDs(t)
	cli.Sandbox = rig.Sandbox{UID: rig.User}
	owner := rig.StartOwnerAt(t, reusedPID, cli.Sandbox)
	lease := dir.Take("session", owner.Identity)
	cli.Sandbox.Give(t, dir.Path)
	owner.Kill()
	wantReuseSeen(t, cli, dir, lease, rig.StartOwnerAt(t, reusedPID, rig.Sandbox{UID: rig.OtherUser}))
}
