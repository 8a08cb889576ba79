package evidence

import (
	"slices"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/watcher/process"
)

// History is what a watcher has seen of a record's possible owners.
type History struct {
	// Pinned are being watched.
	Pinned []process.Identity
	// Gone have been reported as exited, though a look may yet show them.
	Gone []process.Identity
	// Watched and Exited are as in leases.Facts.
	Watched, Exited bool
}

// Exit notes the exit of a process that was pinned under the verdict v.
func (h *History) Exit(exit process.Exit, v leases.Verdict) {
	h.Pinned = slices.DeleteFunc(h.Pinned, func(id process.Identity) bool { return id == exit.Identity })
	if !exit.Unsure {
		h.Exited = v.Reason == leases.Confirmed && len(h.Pinned) == 0
		h.Gone = append(h.Gone, exit.Identity)
		h.ForgetHidden()
	}
}

// ForgetHidden drops hidden processes from Gone, once it has served for one
// verdict: the next hidden process to have such a pid would look the same.
func (h *History) ForgetHidden() {
	h.Gone = slices.DeleteFunc(h.Gone, func(id process.Identity) bool { return id.Start == 0 })
}

// Suspects returns the processes to pin. Where the pid space is in doubt there
// are none, because no exit of ours would settle it.
func Suspects(r leases.Record, f leases.Facts, v leases.Verdict) []process.Identity {
	if v.State != leases.Alive && !Watchable(v.Reason) {
		return nil
	}
	var ids []process.Identity
	for _, p := range leases.Suspects(r, f) {
		if p.Outer != 0 {
			ids = append(ids, process.Identity{PID: p.Outer, Start: p.Start})
		}
	}
	return ids
}

// Watchable reports whether an unknown record has a process that may own it.
func Watchable(reason leases.Reason) bool {
	return reason == leases.Hidden || reason == leases.ClockUncertain
}
