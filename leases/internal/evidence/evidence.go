// Package evidence gathers the facts that leases.Judge weighs.
package evidence

import (
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/watcher/process"
)

// Here returns the part of a site that is the same for every folder, and
// whether we run in a container or sandbox.
func Here() (site leases.Site, contained bool, err error) {
	m, err := process.Here()
	return leases.Site{OS: runtime.GOOS, Host: m.Host, Boot: m.Boot, Namespace: m.Namespace}, m.Contained, err
}

// History is what a watcher has seen of a record's possible owners.
type History struct {
	// Pinned are being watched.
	Pinned []process.Identity
	// Gone have been reported as exited, though a look may yet show them.
	Gone []process.Identity
	// Watched and Exited are as in leases.Facts.
	Watched, Exited bool
}

// Gather looks at whatever has the record's pids in our own pid namespace.
func Gather(r leases.Record, site leases.Site, h History) leases.Facts {
	f := leases.Facts{Site: site, Watched: h.Watched, Exited: h.Exited}
	if r.Problem == "" && !h.Exited {
		for _, pid := range pids(r) {
			add(&f, r, h, pid, pid)
		}
	}
	return f
}

// NeedsCensus reports whether a verdict on Gather's facts could be overturned by
// a process in a container below us.
func NeedsCensus(f leases.Facts, v leases.Verdict) bool {
	return runtime.GOOS == "linux" && !f.Exited && v.Reason != leases.Confirmed && v.Reason != leases.Unconfirmed &&
		v.Reason != leases.Unreadable && v.Reason != leases.Rebooted
}

// Census is one pass over the processes in containers below us, made when it is
// first needed. It serves for any record that was read before then, because an
// owner is older than its record.
type Census struct {
	taken  bool
	nested map[int][]int
	err    error
}

// Add adds the processes that know themselves by the record's pids.
func (c *Census) Add(f *leases.Facts, r leases.Record, h History) {
	if !c.taken {
		c.nested, c.err = process.Nested()
		c.taken = true
	}
	for _, pid := range pids(r) {
		for _, outer := range c.nested[pid] {
			add(f, r, h, pid, outer)
		}
	}
	if c.err != nil { // there may be one that we did not get to see
		f.Processes = append(f.Processes, leases.Process{PID: r.Owner.PID, Hidden: true})
	}
}

// Weigh judges a record whose owner nobody has been watching.
func (c *Census) Weigh(r leases.Record, site leases.Site) (leases.Facts, leases.Verdict) {
	f := Gather(r, site, History{})
	if NeedsCensus(f, leases.Judge(r, f)) {
		c.Add(&f, r, History{})
	}
	return f, leases.Judge(r, f)
}

func pids(r leases.Record) []int {
	if r.Command.PID == 0 {
		return []int{r.Owner.PID}
	}
	return []int{r.Owner.PID, r.Command.PID}
}

func add(f *leases.Facts, r leases.Record, h History, pid, outer int) {
	info := process.Inspect(outer)
	if info.State == process.Missing || info.State == process.Zombie || slices.Contains(h.Gone, info.Identity) {
		return
	}
	p := leases.Process{
		PID: pid, Outer: outer, Name: info.Name, Start: info.Start,
		Hidden: info.State == process.Hidden, Foreign: info.Foreign, Thread: info.State == process.Thread,
		Pinned: slices.Contains(h.Pinned, info.Identity),
	}
	if !p.Hidden {
		clock := process.Now()
		since, stepped := steady(clock)
		f.Clock = leases.Clock{Drift: clock.Drift, DriftKnown: clock.DriftKnown, Steady: since}
		p.Started, p.Self = clock.Started(info.Start), outer == os.Getpid() && !stepped
	}
	if want := r.Owner.Start; want.OS == "linux" && !p.Hidden && want.Value != p.Start && r.Command.Start.Value != p.Start {
		own, machine, ok := process.TimeShifts(outer)
		p.Shifts, p.ShiftUnknown = []time.Duration{own, machine}, !ok
	}
	f.Processes = append(f.Processes, p)
}

// steps remembers the time of boot as we last derived it. That moves if and
// only if the wall clock is stepped: slewing and sleep carry both clocks along.
var steps = struct {
	sync.Mutex
	boot, since time.Time
	seen        bool
}{boot: process.Now().Boot, since: time.Now().Round(0)}

// steady returns a time since which there has been no step, and whether there
// has been one since this process began.
func steady(now process.Clock) (since time.Time, stepped bool) {
	steps.Lock()
	defer steps.Unlock()
	if now.Boot.Sub(steps.boot).Abs() > time.Second/2 {
		steps.boot, steps.since, steps.seen = now.Boot, time.Now().Round(0), true
	}
	return steps.since, steps.seen
}
