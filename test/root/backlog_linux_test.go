//go:build rig

package root

import (
	"fmt"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// leaveTombstones fills a folder with more unreported reclaims than the 4,096
// events that a sidecar keeps in memory. It is for an isolated test: the folder
// is a tmpfs, since on a slow disk the deletes alone would last until the safety pass.
// The records are pid files: deleting as many directories overflows the sidecar's
// inotify queue, which makes it list the folder again by chance.
func leaveTombstones(t *testing.T, cli *rig.CLI) (rig.Folder, []rig.Lease) {
	t.Helper()
	const total, wave = 17_000, 1000
	dir, gone := rig.NewFolder(t), rig.DeadOwner(t)
	rig.Mount(t, "tmpfs", dir.Path, "tmpfs", 0, "")
	w := cli.Watch("pidfile=" + dir.Path)
	w.HangUp()
	var leases []rig.Lease
	for len(leases) < total {
		for range wave {
			leases = append(leases, rig.Lease{Path: suite.Put(t, fmt.Sprint(dir.Path, "/", len(leases), ".pid"), suite.PIDLine(gone))})
		}
		suite.AwaitFree(t, leases[len(leases)-wave:]...)
	}
	w.Kill()
	if n := len(dir.Tombstones()); n != total {
		t.Fatalf("%d tombstones, want %d", n, total)
	}
	return dir, leases
}

func TestChaosSweepReportsEveryTombstone(t *testing.T) {
	rig.Isolate(t, func() {
		cli := rig.NewCLI(t)
		dir, leases := leaveTombstones(t, cli)
		suite.WantDelivered(t, cli.Sweep("pidfile="+dir.Path).Exits(0).Events(), leases)
		dir.HoldsOnly()
	})
}

func TestChaosWatchReportsEveryTombstone(t *testing.T) {
	rig.Isolate(t, func() {
		cli := rig.NewCLI(t)
		dir, leases := leaveTombstones(t, cli)
		log := cli.Path("events")
		job := cli.Start(suite.WatchLine(cli, "pidfile="+dir.Path, "--events", log)...)
		defer func() { t.Logf("%d tombstones are left", len(dir.Tombstones())) }()
		suite.AwaitNoTombstones(t, dir)
		job.Kill()
		events, _ := suite.ReadLog(t, log)
		suite.WantDelivered(t, events, leases)
		dir.HoldsOnly()
	})
}
