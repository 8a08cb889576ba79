package leases

// Verdict is the answer to "is the owner alive?", with the reason for it.
type Verdict struct {
	State  State
	Reason Reason
}

// State is alive, dead or unknown. Only Dead permits a removal.
type State string

// The states.
const (
	Alive   State = "alive"
	Dead    State = "dead"
	Unknown State = "unknown"
)

// Reason is one of a closed list. Scripts and log queries depend on the values.
type Reason string

// Reasons for Alive.
const (
	Confirmed   Reason = "confirmed"   // a process has the exact fingerprint
	Unconfirmed Reason = "unconfirmed" // a process has the pid, and nothing speaks against it
	// LockHeld is Alive for a lease of our own. It is Unknown for any other
	// record whose pid is dead but whose file somebody has open or locked.
	LockHeld Reason = "lock-held"
)

// Reasons for Dead.
const (
	LockReleased Reason = "lock-released"
	OwnerExited  Reason = "owner-exited"
	OwnerMissing Reason = "owner-missing"
	PIDReused    Reason = "pid-reused"
	Rebooted     Reason = "rebooted"
	// ContainerEnded is for an owner that was noted in a pid namespace which has ended.
	ContainerEnded Reason = "container-ended"
	// Expired never comes from Judge: age proves nothing. It is the reason of a
	// removal that an operator has asked for by age.
	Expired Reason = "expired"
	// FreedByUser never comes from Judge either. A person has asked for that removal.
	FreedByUser Reason = "freed-by-user"
	// TakenOver is the reason in the event when a contender has removed a dead lease of our own.
	TakenOver Reason = "taken-over"
)

// Reasons for Unknown.
const (
	Unreadable     Reason = "unreadable"
	NoOwner        Reason = "no-owner" // it is a lock of a kind that names nobody
	OtherHost      Reason = "other-host"
	OtherNamespace Reason = "other-namespace"
	SharedVolume   Reason = "shared-volume"
	Hidden         Reason = "hidden"
	ClockUncertain Reason = "clock-uncertain"
)

// String gives "dead (owner-exited)".
func (v Verdict) String() string { return string(v.State) + " (" + string(v.Reason) + ")" }
