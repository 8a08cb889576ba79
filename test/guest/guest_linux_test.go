//go:build rig

package guest

import (
	"regexp"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
	"github.com/leasereap/leasereap/watcher/process"
)

// These tests change the whole machine, so they run only in the guest of
// rigs/kernel.sh, and never in parallel.

// A step forward makes every live owner look an hour younger than its record.
func TestGuestClockStep(t *testing.T) {
	rig.NeedGuest(t)
	for _, backend := range rig.Backends() {
		for name, by := range map[string]time.Duration{"forward": time.Hour, "back": -time.Hour} {
			t.Run(backend+"/"+name, func(t *testing.T) { clockStep(t, suite.CLIOn(t, backend), by) })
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
			return []rig.Lease{s.dir.Take(name+when, id), s.dir.Take(name+when+", pid only", suite.PIDOnly(id))}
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
			suite.WantFreed(t, s.w, s.dir, lease)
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
			suite.WantFreed(t, s.w, s.dir, lease)
		}
		s.w.Stop()
		s.dir.HoldsOnly()
	}
}

// The drift reads low by the kernel's start-up time, so a forward step of that
// size brings it to zero.
func TestGuestClockStepOfTheStartupTime(t *testing.T) {
	rig.NeedGuest(t)
	startup := -process.Now().Drift.Round(time.Second)
	if startup < 3*time.Second {
		t.Fatalf("a step of %v would fit in the narrowest margin, and prove nothing", startup)
	}
	cli, dir, owner := rig.NewCLI(t), rig.NewFolder(t), rig.StartOwner(t)
	path := suite.Put(t, dir.Path+"/app.pid", suite.PIDLine(owner.Identity))
	// As if written at once, however slowly the owner started under emulation.
	suite.Backdate(t, path, time.Since(process.Now().Started(process.Inspect(owner.PID).Start)))
	wantNoStepShown := func() {
		t.Helper()
		row := regexp.MustCompile(`clock( drift)? +no forward step seen; a small step cannot be told from start-up`)
		for _, out := range []string{cli.Run("doctor").Exits(0).Stdout, cli.Explain("pidfile=" + path).Stdout} {
			if !row.MatchString(out) {
				t.Errorf("nothing matches %s in:\n%s", row, out)
			}
		}
	}
	wantNoStepShown()

	rig.StepClock(t, startup)
	suite.WantStory(t, cli.Sweep("pidfile="+dir.Path).Exits(0).Events(), path, "lease-unknown clock-uncertain")
	suite.WantKept(t, path)
	wantNoStepShown()

	owner.Kill()
	suite.WantReclaimed(t, cli.Sweep("pidfile="+dir.Path).Exits(0).Events(), path, suite.ReclaimedMissing)
}

// Elsewhere pids are chosen in a namespace, to which these back ends are deaf.
func TestGuestPIDReused(t *testing.T) {
	rig.NeedGuest(t)
	for _, backend := range rig.Backends() {
		if rig.Privileged(backend) {
			t.Run(backend, func(t *testing.T) {
				suite.ReusedWhileWatched(t, suite.CLIOn(t, backend), rig.NewFolder(t))
			})
		}
	}
}
