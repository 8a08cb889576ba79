package worker

import (
	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
)

// claim tells other containers that a record's owner runs in ours.
type claim struct {
	owner   leases.Owner
	release func(recordStays bool)
}

// updateClaim runs after each step of a record. The record is claimed for as long as its
// owner is confirmed, even through a rewrite that we catch half done.
func (w *Worker) updateClaim(r *record) {
	named := r.State&lifecycle.Named != 0
	confirmed := r.Verdict.Reason == leases.Confirmed
	if c := r.claim; c != nil {
		sameOwner := r.Owner == c.owner || r.Problem != ""
		ownerRuns := sameOwner && (confirmed || len(r.History.Pinned) > 0)
		if named && ownerRuns {
			return
		}
		r.claim = nil
		c.release(r.dropped)
	}
	if named && confirmed && !w.shared.Once && lifecycle.Claimable(r.Record.Record, *r.site) {
		r.claim = &claim{r.Owner, w.folder.Claim(&r.Entry)}
	}
}
