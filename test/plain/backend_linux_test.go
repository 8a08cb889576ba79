package plain

import (
	"fmt"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestAutoTakesPidfd(t *testing.T) {
	t.Parallel()
	dir, owner := rig.NewFolder(t), rig.StartOwner(t)
	lease := dir.Take("session", owner.Identity)
	w := suite.CLIOn(t, "auto").Watch(dir.Path)
	owner.Kill()
	if e := suite.WantFreed(t, w, dir, lease); e.Lease.Backend != "pidfd" || w.Stop().Count(rig.Degraded, "") != 0 {
		t.Errorf("want pidfd and no stand-in, got %v", w.Events())
	}
}

// ending sums up what an event says of how its owner ended.
func ending(e rig.Event) string {
	var words []string
	if code := e.Process.ExitCode; code != nil {
		words = append(words, fmt.Sprint("code ", *code))
	}
	if signal := e.Lease.ExitSignal; signal != nil {
		words = append(words, fmt.Sprint("signal ", *signal))
	}
	return strings.Join(words, " and ")
}

func TestEventsTellHowTheOwnerEnded(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		dir := rig.NewFolder(t)
		clean, failing, killed := rig.StartOwner(t), rig.StartOwner(t), rig.StartOwner(t)
		leases := map[string]rig.Lease{
			"code 0":   dir.Take("clean", clean.Identity),
			"code 7":   dir.Take("failing", failing.Identity),
			"signal 9": dir.Take("killed", killed.Identity),
			"":         dir.Take("gone before the start", rig.DeadOwner(t)),
		}
		w := suite.CLIOn(t, backend).Watch(dir.Path)
		clean.Quit(0)
		failing.Quit(7)
		killed.SendKill()
		for want, lease := range leases {
			if e := suite.WantFreed(t, w, dir, lease); ending(e) != want {
				t.Errorf("want the ending %q, got %v", want, e)
			}
		}
	})
}

// An owner that is reaped between two polls leaves no status, which is not 0.
func TestEventsLeaveOutAnUnknownEnding(t *testing.T) {
	t.Parallel()
	dir, owner := rig.NewFolder(t), rig.StartOwner(t)
	lease := dir.Take("session", owner.Identity)
	w := suite.CLIOn(t, "poll").Watch(dir.Path)
	w.Frozen(owner.Kill)
	if e := suite.WantFreed(t, w, dir, lease); e.Event.Reason != "owner-exited" || ending(e) != "" {
		t.Errorf("want an exit with no ending, got %v", e)
	}
}
