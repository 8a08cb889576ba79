package plain

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestLeaseGoesWithItsOwner(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		dir := rig.NewFolder(t)
		killed, exiting, living := rig.StartOwner(t), rig.StartOwner(t), rig.StartOwner(t)
		first, second := dir.Take("killed", killed.Identity), dir.Take("exiting", exiting.Identity)
		kept := dir.Take("living", living.Identity)
		missing := dir.Take("missing", rig.DeadOwner(t))
		w := suite.CLIOn(t, backend).Watch(dir.Path)
		suite.WantFreed(t, w, dir, missing)
		dir.HoldsOnly(first, second, kept)

		killed.Kill()
		e := suite.WantFreed(t, w, dir, first)
		if e.Process.PID != killed.PID || e.Event.Outcome != "success" || e.Log.Level != "info" ||
			e.Lease.Source != "prime-agent" || e.Lease.Backend != backend || e.Host.Name == "" {
			t.Errorf("for owner %d on %s, got %v", killed.PID, backend, e)
		}
		exiting.Exit()
		suite.WantFreed(t, w, dir, second)

		events := w.Stop()
		suite.WantStory(t, events, missing.Path, suite.ReclaimedMissing)
		suite.WantStory(t, events, first.Path, suite.ReclaimedExited)
		suite.WantStory(t, events, second.Path, suite.ReclaimedExited)
		suite.WantStory(t, events, kept.Path)
		dir.HoldsOnly(kept)
		living.Do(rig.Ping)
	})
}

func TestOneOwnerOfManyLeases(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		dir, owner := rig.NewFolder(t), rig.StartOwner(t)
		released := dir.Take("released", owner.Identity)
		w := suite.CLIOn(t, backend).Watch(dir.Path)
		var leases []rig.Lease
		for i := range 20 {
			leases = append(leases, dir.Take(fmt.Sprint(i), owner.Identity))
		}
		// Letting go of one lease must not end the watch on the others' owner.
		released.Release()
		suite.CatchUp(t, w, dir)
		dir.HoldsOnly(leases...)

		owner.Kill()
		for _, lease := range leases {
			suite.WantFreed(t, w, dir, lease)
		}
		suite.WantStory(t, w.Stop(), released.Path)
		dir.HoldsOnly()
	})
}

func TestLeaseThatChangedHands(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		dir, first, second := rig.NewFolder(t), rig.StartOwner(t), rig.StartOwner(t)
		lease := dir.Take("session", first.Identity)
		w := suite.CLIOn(t, backend).Watch(dir.Path)
		lease.Release()
		lease = dir.Take("session", second.Identity)
		first.Kill()
		suite.CatchUp(t, w, dir)
		dir.HoldsOnly(lease)

		second.Kill()
		if e := suite.WantFreed(t, w, dir, lease); e.Process.PID != second.PID {
			t.Errorf("want owner %d, got %v", second.PID, e)
		}
	})
}

// Text from ps is in its writer's zone and locale, so a mismatch proves nothing.
func TestScenario21LiveOwnerWithNoExactFingerprint(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		dir, owner, cli := rig.NewFolder(t), rig.StartOwner(t), suite.CLIOn(t, backend)
		lstart := func(zone int) string { return time.Now().In(time.FixedZone("", zone*3600)).Format(time.ANSIC) }
		var leases []rig.Lease
		for _, fingerprint := range []string{"", "ps:" + lstart(-11), "ps2:" + lstart(13), "ps:Mi  2 Jan 03:04:05 2030", "future:1"} {
			leases = append(leases, dir.Take(fingerprint, rig.Identity{PID: owner.PID, Fingerprint: fingerprint}))
		}
		w := cli.Watch(dir.Path)
		suite.CatchUp(t, w, dir)
		for _, lease := range leases {
			suite.WantVerdict(t, cli, dir, lease, "alive")
		}
		dir.HoldsOnly(leases...)

		owner.Kill()
		for _, lease := range leases {
			suite.WantFreed(t, w, dir, lease)
			suite.WantStory(t, w.Events(), lease.Path, suite.ReclaimedExited)
		}
	})
}

func TestOnlyLeasesAreTouched(t *testing.T) {
	t.Parallel()
	dir := rig.NewFolder(t)
	record := rig.Record(rig.DeadOwner(t), time.Now())
	flock := dir.LeasePath("flock variant")
	rig.Must(t, os.WriteFile(flock, record, 0o600))
	for _, path := range []string{
		dir.LeasePath("a") + ".candidate-1-0", dir.LeasePath("a") + ".stale-1-0",
		filepath.Join(dir.Path, "notes"), filepath.Join(dir.Path, "notes", "nested.lock"),
		filepath.Join(dir.Path, "..", "daemon-workers", "worker.lock"),
	} {
		rig.Must(t, os.MkdirAll(path, 0o700))
		rig.Must(t, os.WriteFile(filepath.Join(path, "owner.json"), record, 0o600))
	}
	untouched := rig.Untouched(t, filepath.Dir(dir.Path))
	if events := rig.NewCLI(t).Sweep(dir.Path).Exits(0).Events(); len(events) > 0 {
		t.Errorf("want no event, got %v", events)
	}
	untouched()
}
