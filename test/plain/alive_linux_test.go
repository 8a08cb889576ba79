package plain

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestLiveOwnerThatLooksDead(t *testing.T) {
	t.Parallel()
	for name, disguise := range map[string]func(*rig.Owner){
		"stopped":            (*rig.Owner).Freeze,
		"zombie name":        func(o *rig.Owner) { o.Do(rig.ZombieName) },
		"main thread gone":   func(o *rig.Owner) { o.Do(rig.EndMainThread) },
		"exec from a thread": func(o *rig.Owner) { o.Do(rig.ExecFromThread) },
		"non-dumpable":       func(o *rig.Owner) { o.Do(rig.NonDumpable) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.EachBackend(t, func(t *testing.T, backend string) {
				owner := rig.StartOwner(t)
				suite.WantKeptUntilKilled(t, suite.CLIOn(t, backend), owner, func() { disguise(owner) })
			})
		})
	}
}
