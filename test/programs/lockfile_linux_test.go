//go:build rig

package programs

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// installProperLockfile returns the NODE_PATH setting that finds it.
func installProperLockfile(t *testing.T) string {
	t.Helper()
	rig.Need(t, "node", "npm", "cat")
	prefix := t.TempDir()
	install := exec.Command("npm", "install", "--prefix", prefix, "--cache", filepath.Join(prefix, "cache"),
		"--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts", "proper-lockfile@4.1.2")
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("npm install: %v\n%s", err, out)
	}
	return "NODE_PATH=" + filepath.Join(prefix, "node_modules")
}

func TestProperLockfileKeepsItsHeartbeatLock(t *testing.T) {
	cli := rig.NewCLI(t)
	node := *cli
	node.Program, node.Env = []string{"node", "-e"}, []string{installProperLockfile(t)}
	lock := suite.Put(t, cli.Path("data"), "") + ".lock"
	owner := node.Start(`require("proper-lockfile").lockSync("data"); console.log("locked"); process.stdin.resume()`)
	owner.Line()
	suite.WantText(t, suite.Free(cli, "--yes", lock).Exits(1).Stderr, "waiting up to", "keeps touching it")
	owner.End().Exits(0)
}

func TestProperLockfile(t *testing.T) {
	nodePath := installProperLockfile(t)
	rig.EachBackend(t, func(t *testing.T, backend string) {
		const contenders, rounds = 2, 400
		dir := rig.NewFolder(t)
		w := suite.CLIOn(t, backend).Watch(dir.Path)
		var counts [contenders]struct{ Taken, TookOver, GuardBusy int }
		var running sync.WaitGroup
		// Each has a lease to itself, so a busy guard can only be the sidecar's.
		for i := range contenders {
			running.Go(func() {
				var stderr strings.Builder
				cmd := exec.CommandContext(t.Context(), "node", "../testdata/contender.js", dir.LeasePath(strconv.Itoa(i)), strconv.Itoa(rounds))
				cmd.Env = append(os.Environ(), nodePath)
				cmd.Stderr = &stderr
				out, err := cmd.Output()
				if err == nil {
					err = json.Unmarshal(out, &counts[i])
				}
				if err != nil {
					t.Errorf("contender %d: %v\n%s", i, err, &stderr)
				}
			})
		}
		running.Wait()
		rig.Eventually(t, "the last leases to go", func() bool { return len(dir.Names()) == 0 })

		events := w.Stop()
		for i, c := range counts {
			reclaimed := events.Count(rig.Reclaimed, dir.LeasePath(strconv.Itoa(i)))
			t.Logf("contender %d: %+v, and leasereap reclaimed %d", i, c, reclaimed)
			// Every seventh hold ends in a release; each other one is freed by exactly one side.
			if killed := rounds - (rounds-1)/7; c.Taken != rounds || reclaimed+c.TookOver != killed {
				t.Errorf("%d owners died holding the lease, but it was freed %d times", killed, reclaimed+c.TookOver)
			}
			if reclaimed < 2 || c.TookOver == 0 {
				t.Error("one side always won, so nothing was raced")
			}
		}
		if complaints := append(events.Matching(rig.Failed, ""), events.Matching(rig.Unknown, "")...); len(complaints) > 0 {
			t.Errorf("want no complaint, got %v", complaints)
		}
	})
}
