//go:build rig

package test

import (
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// These tests change the whole machine, so they run only in the guest of
// rigs/kernel.sh, and never in parallel.

// A step forward makes every live owner look an hour younger than its record.
func TestGuestClockStep(t *testing.T) {
	rig.NeedGuest(t)
	for _, backend := range rig.Backends() {
		for name, by := range map[string]time.Duration{"forward": time.Hour, "back": -time.Hour} {
			t.Run(backend+"/"+name, func(t *testing.T) { clockStep(t, cliOn(t, backend), by) })
		}
	}
}

func clockStep(t *testing.T, cli *rig.CLI, by time.Duration) {
	living, doomed, dead := rig.StartOwner(t), rig.StartOwner(t), rig.DeadOwner(t)
	type side struct {
		dir        rig.Folder
		w          *rig.Watch
		kept, lost []rig.Lease
	}
	take := func(s *side, when string) {
		both := func(name string, id rig.Identity) []rig.Lease {
			return []rig.Lease{s.dir.Take(name+when, id), s.dir.Take(name+when+", pid only", pidOnly(id))}
		}
		s.kept = append(s.kept, both("living", living.Identity)...)
		s.lost = append(append(s.lost, both("doomed", doomed.Identity)...), both("dead", dead)...)
	}
	// One sidecar watches through the step, and the other starts after it.
	through, after := &side{dir: rig.NewFolder(t)}, &side{dir: rig.NewFolder(t)}
	take(through, " before")
	take(after, " before")
	through.w = cli.Watch(through.dir.Path)
	rig.StepClock(t, by)
	after.w = cli.Watch(after.dir.Path)
	sides := []*side{through, after}
	for _, s := range sides {
		take(s, " after")
	}

	doomed.Kill()
	for _, s := range sides {
		for _, lease := range s.lost {
			wantFreed(t, s.w, s.dir, lease)
		}
		s.dir.HoldsOnly(s.kept...)
	}
	cli.Sweep(through.dir.Path, after.dir.Path).Exits(0)
	for _, s := range sides {
		s.dir.HoldsOnly(s.kept...)
	}

	// Doubt about the clock must not have ended the watch.
	living.Kill()
	for _, s := range sides {
		for _, lease := range s.kept {
			wantFreed(t, s.w, s.dir, lease)
		}
		s.w.Stop()
		s.dir.HoldsOnly()
	}
}

// Elsewhere pids are chosen in a namespace, to which these back ends are deaf.
func TestGuestPIDReused(t *testing.T) {
	rig.NeedGuest(t)
	for _, backend := range rig.Backends() {
		if rig.Privileged(backend) {
			t.Run(backend, func(t *testing.T) {
				reusedWhileWatched(t, cliOn(t, backend), rig.NewFolder(t))
			})
		}
	}
}
