package lifecycle

import "github.com/leasereap/leasereap/leases/internal/store"

// Waiting is what `leasereap wait` has seen of a record that is not dead.
type Waiting struct {
	// WasInUse is set once an owner or a holder has been seen.
	WasInUse   bool
	onlyLocked bool
	lastUnused store.Sum
}

// WaitStep is what wait does after a diagnosis.
type WaitStep uint8

// The steps.
const (
	StillInUse WaitStep = iota
	NeverUsed           // only its removal can end the wait
	LookAgain           // at once: its holder may have removed it as we looked
	Unlocked            // the wait is over, and such a file is meant to stay
	Remains             // the wait is over, but the record still blocks
)

// After adds a diagnosis.
func (w Waiting) After(d Diagnosis) (Waiting, WaitStep) {
	switch {
	case d.InUse():
		w.WasInUse, w.onlyLocked = true, d.Has(Locked, Orphan)
		return w, StillInUse
	case !w.WasInUse:
		return w, NeverUsed
	case w.onlyLocked && d.Ownerless:
		return w, Unlocked
	case d.Sum == w.lastUnused:
		return w, Remains
	default:
		w.lastUnused = d.Sum
		return w, LookAgain
	}
}
