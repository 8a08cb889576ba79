package lifecycle

import (
	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/watcher/process"
)

// Candidates is one answer to "who could own this record?".
type Candidates struct {
	Basis Basis
	// Processes has one with no pid for a holder that is known to exist, but that we cannot find.
	Processes []process.Details
	Coverage  Coverage
}

// Basis is why a process is a candidate.
type Basis uint8

// The bases, the plainest sign of use first.
const (
	HoldsLock Basis = iota // it holds a kernel lock on the record, or on a file in it
	HasOpen
	BoundSocket
	Listens     // on the port
	InProject   // it is an orphan that works in the project
	RunsProgram // it runs the record's program, as a back end of PostgreSQL or an install of R does
	RunsGit     // it is a git that may have made the lock
	Recorded    // the record or our note names it
)

// Coverage says whom an answer may have missed.
type Coverage uint8

// The coverages.
const (
	SomeUnseen Coverage = iota // processes of its kind may be out of our sight
	AllSeen                    // we see them all, but the owner may be of another kind
	Complete                   // nobody else can be the owner
)

// RecordedOwners is the answer that the record itself gives. Its processes have only their
// identities. The facts must include the processes in containers.
func RecordedOwners(r leases.Record, f leases.Facts) Candidates {
	answer := Candidates{Basis: Recorded}
	verdict, withoutLock := leases.Judge(r, f), f
	withoutLock.Lock = leases.NoLock
	byPIDs := leases.Judge(r, withoutLock)
	// That nothing is bound to a socket does not show that its server has exited.
	if verdict.State == leases.Dead && !r.Ownerless || byPIDs.State != leases.Unknown {
		answer.Coverage = Complete
	}
	// A record that gives another machine's boot cannot mean a process here.
	if verdict.State == leases.Dead || byPIDs.State == leases.Dead || verdict.Reason == leases.OtherHost && r.Owner.Boot != "" {
		return answer
	}
	for _, p := range leases.Suspects(r, f) {
		answer.Processes = append(answer.Processes, process.Details{Identity: process.Identity{PID: p.Outer, Start: p.Start}})
	}
	return answer
}
