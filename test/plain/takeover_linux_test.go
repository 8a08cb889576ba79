package plain

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// freeze stops a sidecar, so that a contender is the first to find a lease dead.
func freeze(t *testing.T, w *rig.Watch) (thaw func()) {
	t.Helper()
	rig.Must(t, syscall.Kill(w.PID(), syscall.SIGSTOP))
	rig.Eventually(t, "the sidecar to stop", func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", w.PID()))
		return strings.Contains(string(stat), ") T ")
	})
	return func() { rig.Must(t, syscall.Kill(w.PID(), syscall.SIGCONT)) }
}

func wantEmptyFolder(t *testing.T, dir rig.Folder) {
	t.Helper()
	rig.Eventually(t, "an empty folder", func() bool {
		entries, err := os.ReadDir(dir.Path)
		return err == nil && len(entries) == 0
	})
}

func TestSidecarReportsATakeover(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	first := cli.Start(suite.Around([]string{"hold", "--label", "nightly", path}, "pid", "stay")...)
	first.Line()
	w := cli.Watch("--metrics", "0", dir.Path)
	thaw := freeze(t, w)
	first.Kill()
	first.CloseStdin()
	suite.WantOutput(t, cli.Run(suite.Awaiting(path, "say=in")...).Exits(0), "in\n", "")
	thaw()

	if e := w.Expect(rig.Reclaimed, path); e.Event.Reason != "taken-over" || e.Process.PID == 0 || e.Lease.Fields["label"] != "nightly" {
		t.Errorf("want the takeover of the first lease, got %v", e)
	}
	awaitSamples(t, suite.MetricsURL(t, w), `reclaims_total{source="leasereap",reason="taken-over"} 1`)
	wantEmptyFolder(t, dir)
	cli.Run(suite.Holding(path, "say=released")...).Exits(0)
	suite.WantStory(t, w.Stop(), path, "lease-reclaimed taken-over")
}

func TestEachDeathOfAHolderHasOneEvent(t *testing.T) {
	t.Parallel()
	const deaths = 15
	cli, dir, path := suite.NewLeasePath(t)
	running := cli.Start(suite.Holding(path, "say=in", "stay")...)
	running.Line()
	w := cli.Watch(dir.Path)
	for i := range deaths {
		next := suite.StartWaiter(t, cli, path, "say=in", "stay")
		running.Kill()
		running.CloseStdin()
		running = next
		running.Line()
		rig.Eventually(t, "its event", func() bool { return w.Events().Count(rig.Reclaimed, path) > i })
	}
	running.End().Exits(0)
	wantEmptyFolder(t, dir)
	if story := w.Stop().About(path); len(story) != deaths {
		t.Errorf("%d deaths gave %q", deaths, story)
	}
}

func TestATakeoverThatNobodyReportsLeavesNothing(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	first := suite.StartHolder(t, cli, path)
	cli.Watch("--dry-run", dir.Path)
	first.Crash()
	cli.Run("wait", path).Exits(0)
	suite.StartHolder(t, cli, path).Crash() // with the first one's tombstone still there
	cli.Run(suite.Awaiting(path, "say=in")...).Exits(0)
	wantEmptyFolder(t, dir)
}
