package plain

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestScenario15ZombieLosesItsLease(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		dir, early, late := rig.NewFolder(t), rig.StartOwner(t), rig.StartOwner(t)
		found, watched := dir.Take("found", early.Identity), dir.Take("watched", late.Identity)
		early.Zombify()
		w := suite.CLIOn(t, backend).Watch(dir.Path)
		suite.WantFreed(t, w, dir, found)
		late.Zombify()
		suite.WantFreed(t, w, dir, watched)
		events := w.Stop()
		suite.WantStory(t, events, watched.Path, suite.ReclaimedExited)
		if n := events.Count("", found.Path); n != 1 {
			t.Errorf("%d events for the zombie found at the start, want 1", n)
		}
	})
}
