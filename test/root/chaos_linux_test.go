//go:build rig

package root

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// pool is how many dead leases each sidecar finds. Each is renamed twice: to its
// tombstone, and again once its event is written.
const pool = 100

// killWhileReclaiming starts a sidecar, and kills it a random moment after a
// random number of its renames. Going by its progress, not by the clock, puts
// the kill among reclaims on a machine of any speed.
func killWhileReclaiming(t *testing.T, cli *rig.CLI, dir rig.Folder, log string, random *rand.Rand) {
	t.Helper()
	changes, err := fsnotify.NewWatcher()
	rig.Must(t, err)
	defer changes.Close()
	rig.Must(t, changes.Add(dir.Path))
	// Tombstones count too, or no kill would come late enough to land in a delete.
	owed := slices.DeleteFunc(dir.Tombstones(), func(name string) bool { return strings.Contains(name, ".spent.") })
	job := cli.Start(suite.WatchLine(cli, dir.Path, "--events", log, "--events-max-size", "1G")...)
	defer job.Kill()
	for renames := 1 + random.IntN(pool*3/2+len(owed)); renames > 0; {
		select {
		case change := <-changes.Events:
			if change.Has(fsnotify.Rename) {
				renames--
			}
		case <-time.After(30 * time.Second):
			t.Fatal("the sidecar reclaims nothing")
		}
	}
	// A sleep would be coarser than the steps of a reclaim.
	for until := time.Now().Add(time.Duration(random.IntN(300)) * time.Microsecond); time.Now().Before(until); {
		runtime.Gosched()
	}
}

func TestChaosKilledWhileReclaiming(t *testing.T) {
	const leastKills, reclaims = 200, 10_000
	dir, cli, gone := rig.NewFolder(t), rig.NewCLI(t), rig.DeadOwner(t)
	log, random := cli.Path("events"), rand.New(rand.NewPCG(1, 2))
	var live []rig.Lease
	for range 10 {
		live = append(live, suite.TakeMany(dir, 50, rig.StartOwner(t).Identity)...)
	}
	dead := suite.TakeMany(dir, pool, gone)
	debris, kills, landed := map[string]bool{}, 0, 0
	for ; kills < leastKills || len(dead)-pool < reclaims; kills++ {
		killWhileReclaiming(t, cli, dir, log, random)
		left, before := -len(live), len(debris)
		for _, name := range dir.Names() {
			if strings.HasSuffix(name, ".lock") {
				left++
			} else {
				debris[name] = true
			}
		}
		if len(debris) > before {
			landed++
		}
		dead = append(dead, suite.TakeMany(dir, pool-left, gone)...)
	}
	cli.Sweep(dir.Path, "--events", log, "--events-max-size", "1G").Exits(0)
	dir.HoldsOnly(live...)

	events, torn := suite.ReadLog(t, log)
	suite.WantDelivered(t, events, dead)
	recovered := len(slices.DeleteFunc(slices.Clone(events), func(e rig.Event) bool { return !e.Lease.Recovered }))
	t.Logf("%d of %d kills left a new tombstone or guard; %d reclaims, %d events, %d from tombstones, %d torn lines",
		landed, kills, len(dead), events.Count(rig.Reclaimed, ""), recovered, torn)
	if landed < kills*3/4 || recovered == 0 {
		t.Error("too few kills interrupted a reclaim")
	}
	if noise := slices.Concat(events.Matching(rig.Failed, ""), events.Matching(rig.Unknown, "")); len(noise) > 0 {
		t.Errorf("%d complaints, such as %v", len(noise), noise[0])
	}
}

func anonymousKiB(t *testing.T, pid int) (size int) {
	t.Helper()
	status, err := os.ReadFile(filepath.Join("/proc", fmt.Sprint(pid), "status"))
	rig.Must(t, err)
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	_, err = fmt.Sscan(rest, &size)
	rig.Must(t, err)
	return size
}

func TestChaosBacklogBeyondMemory(t *testing.T) {
	const wave = 1000
	dir, cli, gone := rig.NewFolder(t), rig.NewCLI(t), rig.DeadOwner(t)
	cli.Env = []string{"GOGC=25"} // so that the size follows what is kept, and not the garbage
	w := cli.Watch(dir.Path)
	w.Stall()
	var leases []rig.Lease
	sizeAt := func(total int) int {
		for len(leases) < total {
			leases = append(leases, suite.TakeMany(dir, wave, gone)...)
			suite.AwaitFree(t, leases[len(leases)-wave:]...)
		}
		return anonymousKiB(t, w.PID())
	}
	full, later := sizeAt(18_000), sizeAt(40_000)
	t.Logf("%d KiB after 18,000 unread events, and %d KiB after 40,000", full, later)
	if later > full*4/3 {
		t.Error("memory grows with the backlog")
	}
	waiting := dir.Tombstones()
	w.Resume()
	// On a slow disk they outlast any one wait, so only a lack of progress fails.
	for left := len(waiting); left > 0; left = len(dir.Tombstones()) {
		rig.Eventually(t, "more tombstones to go", func() bool { return len(dir.Tombstones()) <= max(left-wave, 0) })
	}
	suite.WantIDsOf(t, waiting, suite.WantDelivered(t, w.Stop(), leases))
	dir.HoldsOnly()
}
