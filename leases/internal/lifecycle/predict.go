package lifecycle

import (
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// Prediction is where a record would come to rest if nothing changed.
type Prediction struct {
	// State is Captured for a record that would be removed.
	State   State
	Verdict leases.Verdict
	// At is when that would be decided, or zero for at once.
	At time.Time
	// Keep is why it would not be removed, even once dead.
	Keep Keep
	// Running is the pid of a process that it names and that may be running, or 0.
	Running int
}

// Predict steps a record as a watcher would, and skips the waiting. The facts must
// be complete. check answers as a store's Check does, and is asked at most once,
// after a dead verdict or an expiry that is due.
func Predict(e store.Entry, facts leases.Facts, check func() error, p Policy, now time.Time) Prediction {
	var result Prediction
	var checked *Input
	began, r, in := now, NewRecord(e.Name), Input{Kind: Changed}
	for p.Once = false; in.Kind != 0; {
		var actions []Action
		r, actions = Step(r, in, p, now)
		in = Input{}
		for _, a := range actions {
			switch a.Kind {
			case Read:
				in = Input{Kind: Content, Entry: &e}
			case Gather, Search:
				in = Input{Kind: Evidence, Facts: &facts}
			case Pin:
				in = Input{Kind: Pinned}
			case Capture, Check:
				if now.After(began) {
					result.At = now
				}
				if checked == nil {
					checked = &Input{Kind: Unused}
					if r.Verdict.State == leases.Dead || result.At.IsZero() {
						*checked = ResultOf(check(), Unused)
					}
				}
				in = *checked
				if in.Kind != InUse && in.Kind != Refused {
					in.Kind = map[ActionKind]InputKind{Capture: Removed, Check: Unused}[a.Kind]
				}
			case Report:
				result.Keep = a.Keep
			default:
			}
		}
		// Of the timers that nobody awaits, only a long grace and an expiry end in anything new.
		_, expires := (&step{Record: r, policy: p}).untilExpiry()
		if polling := r.ReadError || r.History.mustPoll || !expires; in.Kind == 0 && !r.Due.IsZero() && (r.Awaited || r.State == Dead || r.State == Settling || r.State == Unknown && !polling) {
			now, in = r.Due, Input{Kind: Timer}
		}
	}
	if !result.Keep.Stays() {
		result.Keep = p.Keep
	}
	result.State, result.Verdict, result.Running = r.State, r.Verdict, r.running
	return result
}
