package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
)

// world is the truth, of which the sidecar sees a part, and late.
type world struct {
	now      time.Time
	boot     int
	bootTime time.Time
	namespaces
	processes []*proc // those that have a pid
	folders   [2]*folder
	sidecar   *sidecar // nil while none runs
	request   *request // nil unless a free is under way
	dryRun    bool
	pinFault  fault
	sinkRoom  int
	versions  int // how many have been written

	undetectable []*version // see cannotDetect

	err     error // the first broken invariant
	reached *coverage
	log     func(line string) // may be nil
}

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// plentyOfRoom is more events than a history has.
const plentyOfRoom = 1000

func newWorld(reached *coverage, log func(string)) *world {
	w := &world{now: epoch, sinkRoom: plentyOfRoom, reached: reached, log: log}
	w.startBoot(mereSidecar)
	for i, name := range folderNames {
		w.folders[i] = &folder{name: name, format: formatsByName["pidfile"], site: "local"}
	}
	return w
}

// snapshot copies the records, without the sidecar, the tombstones or any fault. The
// copy shares the processes, so it must neither start nor kill one, nor let a sibling die.
func (w *world) snapshot() *world {
	c := &world{now: w.now, boot: w.boot, processes: w.processes, sinkRoom: w.sinkRoom, versions: w.versions, reached: w.reached}
	c.bootTime, c.namespaces, c.dryRun, c.undetectable = w.bootTime, w.namespaces, w.dryRun, slices.Clip(w.undetectable)
	if w.log != nil {
		c.log = func(line string) { w.log("    in a copy:" + line) }
	}
	for i, f := range w.folders {
		c.folders[i] = &folder{name: f.name, format: f.format, site: f.site, policy: f.policy, notes: f.notes}
		for j, original := range f.files {
			if original != nil {
				c.folders[i].files[j] = new(*original)
			}
		}
	}
	return c
}

// violated records a broken invariant, which ends the history.
func (w *world) violated(invariant invariant, subject string, detail ...string) {
	if w.err == nil {
		w.err = violation{invariant, fmt.Sprintf("%s %v, at %v", subject, detail, w.now.Sub(epoch))}
	}
}

func (w *world) folder(path string) *folder {
	return w.folders[slices.Index(folderNames, path[:1])]
}

// repair ends every fault but a stall.
func (w *world) repair() {
	w.pinFault = never
	for _, f := range w.folders {
		f.repair()
	}
}

// fault says when an action fails.
type fault uint8

const (
	never fault = iota
	once
	always
)

var faultsByName = map[string]fault{"once": once, "always": always}

func (f *fault) strikes() bool {
	strikes := *f != never
	if *f == once {
		*f = never
	}
	return strikes
}

// coverage is what some histories have reached.
type coverage struct {
	states  lifecycle.State
	inputs  lifecycle.InputKind
	reasons []leases.Reason // of removals
	reports uint            // a bit for each lifecycle.ReportKind
}

func (c *coverage) add(other coverage) {
	c.states |= other.states
	c.inputs |= other.inputs
	c.reports |= other.reports
	for _, reason := range other.reasons {
		c.addReason(reason)
	}
}

func (c *coverage) addReason(reason leases.Reason) {
	if !slices.Contains(c.reasons, reason) {
		c.reasons = append(c.reasons, reason)
	}
}
