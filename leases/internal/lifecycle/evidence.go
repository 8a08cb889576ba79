package lifecycle

import "github.com/leasereap/leasereap/leases"

// These say what more a record needs than a look at its pids.

// Partial reports whether a process in a container below us could add to the facts. That
// can be so even beside a confirmed owner: see leases.Process's OuterProc.
func Partial(r leases.Record, f leases.Facts) bool {
	if f.OS != "linux" || f.Sight == leases.SeenToExit || r.Owner.Namespace != "" && r.Owner.Namespace == f.Namespace {
		return false
	}
	f.Lock = leases.NoLock // a holder is worth finding, to be told of its exit
	for range r.Owners() {
		return leases.Judge(r, f).Reason != leases.Rebooted
	}
	return false
}

// Claimable reports whether the sidecars of two containers could both confirm the record.
// One that confirms it then has to claim it: see leases.Facts's Claim.
func Claimable(r leases.Record, site leases.Site) bool {
	return site.Exposed() && r.Owner.Start.OS == site.Kernel() && r.Owner.Namespace == ""
}
