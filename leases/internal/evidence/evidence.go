// Package evidence gathers the facts that leases.Judge weighs.
package evidence

import (
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/presence"
	"github.com/leasereap/leasereap/watcher/process"
)

// Here returns the part of a site that is the same for every folder, and
// whether we run in a container or sandbox.
func Here() (site leases.Site, contained bool, err error) {
	m, err := process.Here()
	return siteOn(m), m.Contained, err
}

// SiteOf returns the site of the records in a folder.
func SiteOf(dir *dirfd.Dir) (leases.Site, error) {
	m, err := process.Here()
	site := siteOn(m)
	if dir.Remote() {
		site.Sharing |= leases.OverNetwork
	}
	if Exposed(dir) {
		site.Sharing |= leases.BeyondContainer
	}
	return site, err
}

func siteOn(m process.Machine) leases.Site {
	return leases.Site{OS: runtime.GOOS, Host: m.Host, Machine: m.ID, Boot: m.Boot, Namespace: m.Namespace}
}

// Gather adds to a Survey whatever has the record's pids in our own pid namespace.
func Gather(r leases.Record, f leases.Facts, h lifecycle.History) leases.Facts {
	h.AddTo(&f)
	if !h.Exited {
		for o := range r.Owners() {
			add(&f, r, h, o, o.PID)
		}
	}
	// On Windows the lock is taken just after the lease appears, so that it is
	// free proves nothing against an owner that we cannot see.
	if runtime.GOOS == "windows" && f.Lock == leases.Free && slices.ContainsFunc(f.Processes, func(p leases.Process) bool { return p.Hidden }) {
		f.Lock = leases.NoLock
	}
	return f
}

// ContainerScan is one pass over the processes in containers below us. It serves
// for any record that was read before it began, since an owner is older than its record.
type ContainerScan struct {
	nested map[int][]int
	err    error
}

// ScanContainers makes that pass, which takes some microseconds for each process.
func ScanContainers() *ContainerScan {
	nested, err := process.Nested()
	return &ContainerScan{nested, err}
}

// Add adds the processes that have the record's pids in their containers.
func (c *ContainerScan) Add(f *leases.Facts, r leases.Record, h lifecycle.History) {
	for o := range r.Owners() {
		for _, outer := range c.nested[o.PID] {
			add(f, r, h, o, outer)
		}
	}
	if c.err != nil { // there may be one that we did not get to see
		f.Processes = append(f.Processes, leases.Process{PID: r.Owner.PID, Hidden: true})
	}
}

// Once gathers enough for one verdict. It calls scan only if that could change it.
func Once(r leases.Record, survey leases.Facts, scan func() *ContainerScan) leases.Facts {
	f := Gather(r, survey, lifecycle.History{})
	if lifecycle.Partial(r, f) && leases.Judge(r, f).State != leases.Alive {
		scan().Add(&f, r, lifecycle.History{})
	}
	return f
}

// Completely is Once, but finds the owners in containers even of a record that is alive.
func Completely(r leases.Record, survey leases.Facts, scan func() *ContainerScan) leases.Facts {
	f := Gather(r, survey, lifecycle.History{})
	if lifecycle.Partial(r, f) {
		scan().Add(&f, r, lifecycle.History{})
	}
	return f
}

func add(f *leases.Facts, r leases.Record, h lifecycle.History, o leases.Owner, outer int) {
	info := process.Inspect(outer)
	// Where we have to tell who wrote a new record, a zombie counts until we try to pin it.
	whoWrote, pinned := f.OwnerNamed == leases.DuringWatch && f.Exposed(), slices.Contains(h.Pinned, info.Identity)
	if info.State == process.Missing || info.State == process.Zombie && (!whoWrote || pinned) || slices.Contains(h.Gone, info.Identity) {
		return
	}
	p := leases.Process{
		PID: o.PID, Outer: outer, Name: info.Name, Start: info.Start,
		Hidden: info.State == process.Hidden, Foreign: info.Foreign, Thread: info.State == process.Thread,
		Pinned: pinned, Init: outer == 1 && systemInit(),
	}
	if r.Owner.Namespace != "" && r.Owner.Namespace != f.Namespace {
		p.Namespace = process.NamespaceOf(outer, f.Namespace)
	}
	if !p.Hidden {
		clock := process.Now()
		since, stepped := steady(clock)
		f.Clock = leases.Clock{Drift: clock.Drift, DriftKnown: clock.DriftKnown, DriftIsMinimum: clock.DriftIsMinimum, Steady: since}
		p.Started, p.Self = clock.Started(info.Start), outer == os.Getpid() && !stepped
		if (whoWrote || f.Removal == leases.SeenOnly) && o.Start.Value != p.Start { // a matching start says more
			p.MayWrite = mayWrite(p, r, f.User)
		}
	}
	if o.Start.OS == "linux" && !p.Hidden && o.Start.Value != p.Start {
		own, machine, ok := process.TimeShifts(outer)
		p.Shifts, p.ShiftUnknown = []time.Duration{own, machine}, !ok
		p.OuterProc = process.MayHaveOuterProc(outer, f.User)
	}
	f.Processes = append(f.Processes, p)
}

// maxIdle is how long before the write of a record its owner may have run last. It allows
// for a supervisor that records a child which it has just started.
const maxIdle = 1500 * time.Millisecond

// mayWrite is leases.Process's MayWrite. user is the uid of the record's file.
func mayWrite(p leases.Process, r leases.Record, user int) bool {
	justStarted := r.Written.Sub(p.Started) < maxIdle
	switch {
	case p.Outer == os.Getpid(), p.Outer == 1 && presence.EndsNamespace():
		return false
	case process.RunsAs(p.Outer, user):
		return justStarted || !process.IdleFor(p.Outer, time.Since(r.Written)+maxIdle)
	default: // a daemon may write as root, and then become another user
		return justStarted && user == 0 && ourUser == 0
	}
}
