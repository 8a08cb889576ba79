package hold

import (
	"fmt"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/owner"
)

// BusyError says who has the lease, or that we cannot tell whether anyone has.
type BusyError struct {
	Path string
	// Holder is the process that took the lease. If that is dead, it is the process that
	// Options.Share started.
	Holder leases.Owner
	// Label is the holder's Options.Label.
	Label string
	// Claimed is set if the lease came from Claim, not Acquire.
	Claimed bool
	Verdict leases.Verdict

	inherited bool // Holder is dead too, and a descendant has the lock
	elsewhere bool // Holder's pid means another process here
}

func (s *leaseSlot) busy(entry store.Entry, verdict leases.Verdict) error {
	e := &BusyError{Path: s.path, Holder: entry.Owner, Label: entry.FieldMap()["label"], Claimed: claimedFor(entry, entry.Owner), Verdict: verdict}
	e.elsewhere = e.Holder.Boot == s.site.Boot && e.Holder.Namespace != s.site.Namespace
	if verdict.State == leases.Alive && owner.Check(e.Holder).State == leases.Dead {
		if entry.Command.PID != 0 {
			e.Holder.PID, e.Holder.Start = entry.Command.PID, entry.Command.Start
		}
		e.inherited = owner.Check(e.Holder).State == leases.Dead
	}
	return e
}

func (e *BusyError) Error() string {
	lease, holder := e.Path, fmt.Sprint("pid ", e.Holder.PID)
	if e.Label != "" {
		lease += fmt.Sprintf(" (%q)", e.Label)
	}
	if e.Holder.Host != "" {
		holder += fmt.Sprintf(" on %q", e.Holder.Host)
	}
	if e.elsewhere {
		holder += " in another pid namespace"
	}
	switch {
	case e.Holder.PID == 0:
		return lease + " is taken by a lease that cannot be read"
	case e.inherited:
		return lease + " is held by a process that its holder left running"
	case e.Verdict.State == leases.Unknown:
		return fmt.Sprintf("%s is held by %s, whose state is %v", lease, holder, e.Verdict)
	default:
		return lease + " is held by " + holder
	}
}
