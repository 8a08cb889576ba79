package simulation

import (
	"cmp"
	"fmt"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// These checks run a new sidecar in a copy of the world, so the history goes on undisturbed.

func (w *world) gatherCompletely(f *folder, e store.Entry) leases.Facts {
	facts := w.gather(e.Record, w.survey(f, &e, w.siteOf(f), f.lock(e)), lifecycle.History{})
	if lifecycle.Partial(e.Record, facts) {
		w.scan().Add(&facts, e.Record, lifecycle.History{})
	}
	return facts
}

// predict does as explain does.
func (w *world) predict(f *folder, name string) lifecycle.Prediction {
	file := f.files[slot(name)]
	e := f.entry(name, file.version)
	facts := w.gatherCompletely(f, e)
	asked := false
	p := lifecycle.Predict(e, facts, func() error { asked = true; return f.check(e) }, w.policyOf(f), w.now)
	if !asked { // Predict may not look at a file before it expires, so it takes it to be free
		file.open, file.refused = false, false
	}
	return p
}

// checkPredictions is the third invariant.
func (w *world) checkPredictions() {
	c := w.snapshot()
	if c.sibling != nil {
		c.now = c.now.Add(claimDelay) // its claims are changes that nobody can predict
	}
	c.processes = nil
	for _, p := range w.processes {
		if p.alive() { // the exit of the others is a change that nobody can predict
			c.processes = append(c.processes, p)
		}
	}
	type expectation struct {
		lifecycle.Prediction
		folder *folder
		name   string
	}
	var expected []expectation
	for _, f := range c.folders {
		for i, file := range f.files {
			if file != nil && !file.skipped {
				c.learnAtRead(f, file)
				c.findsHeirs(f, recordNames[i])
				expected = append(expected, expectation{c.predict(f, recordNames[i]), f, recordNames[i]})
			}
		}
	}
	if len(expected) == 0 {
		return
	}
	s := c.startSidecar(false)
	s.runFor(settleTime)
	for _, want := range expected {
		got := s.serving(want.folder).seen[slot(want.name)]
		right := got.State == want.State && got.verdict == want.Verdict
		if want.State == lifecycle.Captured {
			right = want.folder.files[slot(want.name)] == nil && got.captured.Equal(cmp.Or(want.At, s.shared.Began))
		}
		if !right {
			c.violated(predictionWrong, want.folder.path(want.name), fmt.Sprintf("want %s %v at %v, got %s %v",
				bitName(stateNames, want.State), want.Verdict, cmp.Or(want.At, s.shared.Began).Sub(epoch), bitName(stateNames, got.State), got.verdict))
		}
	}
	w.err = cmp.Or(w.err, c.err)
}

// checkSweep checks that a sweep which meets no fault leaves nothing that it could remove.
func (w *world) checkSweep() {
	c := w.snapshot()
	c.startSidecar(true).finishSweep()
	for _, f := range c.folders {
		if len(f.tombstones) > 0 {
			c.violated(tombstoneStays, f.name, "after a sweep")
		}
		for i, file := range f.files {
			if file == nil || file.open || f.policy.Grace > lifecycle.Patience || !c.sidecar.serving(f).provablyDead(recordNames[i], file.version) {
				continue
			}
			if !c.policyOf(f).Keep.Stays() && !file.refused && !c.sidecar.serving(f).mayBeUnseen(recordNames[i], file.version) {
				c.violated(deadRecordStays, f.path(recordNames[i]), "after a sweep")
			} else if c.sidecar.serving(f).lastEvent[i].kind != lifecycle.ReportStale {
				c.violated(eventMissing, f.path(recordNames[i]), "after a sweep")
			}
		}
	}
	c.killSidecar()
	w.err = cmp.Or(w.err, c.err)
}
