//go:build rig

package root

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// soak is a folder whose owners die and are replaced, each by a process with the
// same pid, while one sidecar is put through all that could make it lose track.
type soak struct {
	t       *testing.T
	random  *rand.Rand
	dir     rig.Folder
	sidecar *rig.Watch
	owners  map[int]*rig.Owner  // by pid
	leases  map[int][]rig.Lease // by the owner's pid
	dead    []rig.Lease         // since the last check
	taken   int
}

const soakOwners, soakFirstPID = 20, 5000

func (s *soak) anyPID() int { return soakFirstPID + 100*s.random.IntN(soakOwners) }

// succeed kills the pid's owner, and gives the pid to a new one with leases of its own.
func (s *soak) succeed(pid int) {
	if old := s.owners[pid]; old != nil {
		old.Kill()
	}
	owner := rig.StartOwnerAt(s.t, pid, rig.Sandbox{})
	s.dead = append(s.dead, s.leases[pid]...)
	s.owners[pid], s.leases[pid] = owner, suite.TakeMany(s.dir, 1+s.random.IntN(40), owner.Identity)
	s.taken += len(s.leases[pid])
}

func (s *soak) churn() {
	for range 1 + s.random.IntN(4) {
		s.succeed(s.anyPID())
	}
	if pid := s.anyPID(); len(s.leases[pid]) > 0 {
		s.leases[pid][0].Release()
		s.leases[pid] = s.leases[pid][1:]
	}
}

// interrupt stops the sidecar among the reclaims of one owner's leases, and takes
// over those that it has not reached, under their guards, as prime-agent would.
func (s *soak) interrupt() {
	pid := s.anyPID()
	s.owners[pid].SendKill()
	time.Sleep(time.Duration(s.random.IntN(5000)) * time.Microsecond)
	s.sidecar.Frozen(func() {
		s.succeed(pid)
		s.dead = slices.DeleteFunc(s.dead, func(old rig.Lease) bool {
			if !rig.Exists(old.Path) || os.Mkdir(old.GuardPath(), 0o700) != nil {
				return false
			}
			old.Release()
			next := suite.TakeMany(s.dir, 1, s.owners[pid].Identity)[0]
			rig.Must(s.t, os.Rename(next.Path, old.Path))
			rig.Must(s.t, os.Remove(old.GuardPath()))
			next.Path = old.Path
			s.leases[pid] = append(s.leases[pid], next)
			return true
		})
	})
}

// replaceFolder moves the leases into a new folder, which then takes the path.
func (s *soak) replaceFolder() {
	next, old := s.dir.Path+".next", s.dir.Path+".old"
	rig.Must(s.t, os.Mkdir(next, 0o755))
	for _, name := range s.dir.Names() {
		rig.Must(s.t, os.Rename(filepath.Join(s.dir.Path, name), filepath.Join(next, name)))
	}
	rig.Must(s.t, os.Rename(s.dir.Path, old))
	rig.Must(s.t, os.Rename(next, s.dir.Path))
	rig.Must(s.t, os.Remove(old))
}

// check waits for the dead leases and their events, and wants all others intact.
func (s *soak) check() {
	suite.AwaitFree(s.t, s.dead...)
	suite.AwaitNoTombstones(s.t, s.dir)
	s.dir.HoldsOnly(slices.Concat(slices.Collect(maps.Values(s.leases))...)...)
	var events rig.Events
	rig.Eventually(s.t, "an event for each dead lease", func() bool {
		events = append(events, s.sidecar.Drain()...)
		return events.Count(rig.Reclaimed, "") >= len(s.dead)
	})
	freed := suite.WantDelivered(s.t, events, s.dead)
	for _, e := range events {
		// A stranger that is exiting shows no time namespace, so it cannot be ruled out until it has gone.
		passing := e.Event.Action == rig.Unknown && freed[e.File.Path] != ""
		if e.Event.Action != rig.Reclaimed && !passing {
			s.t.Fatalf("nothing called for %v", e)
		}
	}
	s.dead = nil
}

// footprint is what must not grow.
type footprint struct{ descriptors, goroutines, kib int }

func (s *soak) footprint(url string) (f footprint) {
	_, rest, _ := strings.Cut(suite.FetchOK(s.t, url+"metrics"), "\ngo_goroutines ")
	_, err := fmt.Sscan(rest, &f.goroutines)
	rig.Must(s.t, err)
	f.descriptors = len(rig.MakeFolder(s.t, fmt.Sprint("/proc/", s.sidecar.PID(), "/fd")).Names())
	f.kib = anonymousKiB(s.t, s.sidecar.PID())
	return f
}

func median(samples []footprint, of func(footprint) int) int {
	return of(slices.SortedFunc(slices.Values(samples), func(a, b footprint) int { return of(a) - of(b) })[len(samples)/2])
}

func TestSoak(t *testing.T) {
	span, err := time.ParseDuration(cmp.Or(os.Getenv("SOAK"), "20s"))
	rig.Must(t, err)
	rig.IsolateFor(t, span, func() {
		s := &soak{t: t, random: rand.New(rand.NewPCG(3, 4)), dir: rig.NewFolder(t), owners: map[int]*rig.Owner{}, leases: map[int][]rig.Lease{}}
		others := &soakFormats{t: t, cli: rig.NewCLI(t)}
		s.sidecar = others.cli.Watch(append(others.sources(), s.dir.Path, "--metrics", "0")...)
		url := suite.MetricsURL(t, s.sidecar)
		s.sidecar.Drain()
		lasting, _ := others.write(rig.StartOwner(t).Identity)
		for i := range soakOwners {
			s.succeed(soakFirstPID + 100*i)
		}
		upsets := []func(){
			s.churn,
			func() { s.interrupt(); s.churn() }, // later exits show that it has finished with that one
			func() { s.sidecar.Frozen(s.churn) },
			func() { s.replaceFolder(); s.churn() },
			func() { s.sidecar.Frozen(func() { s.replaceFolder(); s.churn() }) },
			func() { s.sidecar.Frozen(func() { suite.Overflow(t, s.dir); s.churn() }) },
		}
		var samples []footprint
		for began := time.Now(); !t.Failed() && (time.Since(began) < span || len(samples) < 8); {
			for _, i := range s.random.Perm(len(upsets)) {
				upsets[i]()
				s.check()
			}
			others.liveAndDie(s.sidecar, len(samples)%2 == 1)
			suite.WantKept(t, lasting...)
			samples = append(samples, s.footprint(url))
		}
		// The first quarter is for the heap to reach its size.
		early, late := samples[len(samples)/4:len(samples)/2+1], samples[len(samples)*3/4:]
		t.Logf("%d leases taken, and %d upsets of each kind", s.taken, len(samples))
		for _, measure := range []struct {
			name  string
			of    func(footprint) int
			slack int
		}{
			{"descriptors", func(f footprint) int { return f.descriptors }, 1},
			{"goroutines", func(f footprint) int { return f.goroutines }, 1},
			{"anonymous KiB", func(f footprint) int { return f.kib }, 2048},
		} {
			before, after := median(early, measure.of), median(late, measure.of)
			t.Logf("%s: %d in the second quarter, %d in the last", measure.name, before, after)
			if after > before+measure.slack {
				t.Errorf("%s grew", measure.name)
			}
		}
	})
}
