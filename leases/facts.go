package leases

import "time"

// Facts is what was found out about a record.
type Facts struct {
	Site
	Clock Clock
	// Processes are those that have a recorded pid, here or in a container below us. Zombies
	// are left out, unless they may have written a record during our watch.
	Processes []Process
	// Lock is the kernel lock of a lease of our own on a local filesystem. For a socket whose
	// owners we do not know, it says whether anything is bound to it.
	Lock  Lock
	Sight Sight
	// Note is nil if there is none.
	Note    *Note
	Content Content
	// User is the uid of the record's file, and UserVisibility that of the user's processes.
	User           int
	UserVisibility Visibility

	// The rest matters only in an Exposed folder.

	// OwnerNamed is when the record came to name this owner.
	OwnerNamed When
	Siblings   Siblings
	Claim      Claim
}

// Sight is what we have seen of a record's owner.
type Sight uint8

// The sights. Each includes those before it.
const (
	NeverWatched Sight = iota
	Watched            // we have asked the kernel to report a possible owner's exit
	SeenToExit         // it has reported the exit of the last
)

// Content says whether a record still holds what was written.
type Content uint8

// The states of a record's content.
const (
	AsWritten   Content = iota
	LostInCrash         // it is from before this boot, and is empty, all NUL bytes or a lock of git's
)

// Visibility says whether /proc shows us some processes.
type Visibility uint8

// The visibilities.
const (
	Visible Visibility = iota
	Invisible
)

// When says whether something happened while we watched.
type When uint8

// The times.
const (
	BeforeWatch When = iota // or we cannot tell
	DuringWatch
)

// Siblings says which other containers use a folder.
type Siblings uint8

// The answers.
const (
	NoSibling      Siblings = iota
	Unannounced             // we see none, but none could see us, as we hold no presence lock
	Sibling                 // another container's sidecar is present, and the container ends with it
	LastingSibling          // one is present, and its container may run on without it
)

// Present reports whether another container's sidecar is there.
func (s Siblings) Present() bool { return s >= Sibling }

// WhileUnannounced is the answer if we hold no presence lock ourselves.
func (s Siblings) WhileUnannounced() Siblings {
	if s.Present() {
		return LastingSibling
	}
	return Unannounced
}

// MayBeMissed reports whether a sibling could take the record for its own with no sign to us.
func (s Siblings) MayBeMissed() bool { return s == Unannounced || s == LastingSibling }

// Claim says whether another container's sidecar has confirmed an owner of its own for the
// record. Containers that start together repeat both pids and starts.
type Claim uint8

// The states of a Claim.
const (
	Unclaimed Claim = iota
	ClaimedBySibling
)

// Site is where a record was found, as settled when it was first read.
type Site struct {
	// OS is "linux", "android", "darwin" or "windows".
	OS                    string
	Host, Boot, Namespace string
	// Machine is the content of /etc/machine-id, or on macOS a hash of the hardware's id.
	Machine string
	Sharing
	PIDSpace PIDSpace
	Removal  Removal
	// Arrived is when the record was written.
	Arrived When
}

// Sharing is the set of ways in which processes that we cannot see may use a folder.
type Sharing uint8

// The ways.
const (
	OverNetwork     Sharing = 1 << iota // it is on a network or cross-OS filesystem
	ByExport                            // this machine serves it to others
	BeyondContainer                     // we run in a container or sandbox, and those outside can reach it
)

// Remote reports whether s has OverNetwork.
func (s Sharing) Remote() bool { return s&OverNetwork != 0 }

// Exported reports whether s has ByExport.
func (s Sharing) Exported() bool { return s&ByExport != 0 }

// Exposed reports whether s has BeyondContainer.
func (s Sharing) Exposed() bool { return s&BeyondContainer != 0 }

// PIDSpace is the setting of --pid-space.
type PIDSpace uint8

// The settings.
const (
	AutoPIDSpace   PIDSpace = iota
	SharedPIDSpace          // the user says that every writer is visible to us
)

// Removal says which dead records may be removed in a place.
type Removal uint8

// The rules.
const (
	AnyDead  Removal = iota
	SeenOnly         // those whose owner we saw alive
)

// Lock is the state of a kernel lock.
type Lock uint8

// The states of a Lock.
const (
	NoLock Lock = iota // none was taken, or its state proves nothing
	Held
	Free
)

// Process is something that has a recorded pid.
type Process struct {
	// PID is the recorded pid, which it has in some pid namespace, and Outer its pid in ours.
	PID, Outer int
	Name       string
	// Namespace is its pid namespace, if known. It counts only for a record that names
	// another than ours.
	Namespace string
	// Start is its exact start as we read it, and Started that as wall time.
	Start   uint64
	Started time.Time
	// Shifts are what time namespaces add to Start for other readers.
	Shifts []time.Duration
	// ShiftUnknown means that a differing Start proves nothing.
	ShiftUnknown bool
	// OuterProc marks one in a sandbox whose /proc is not the sandbox's own. What it
	// reads there as its start is that of a stranger outside, who has the same pid.
	OuterProc bool
	// Hidden means that only the pid is known; Foreign, that kill(2) gives
	// EPERM while /proc gives ENOENT.
	Hidden, Foreign bool
	// Thread marks a kernel thread, or one that leads no process.
	Thread bool
	// Self marks our own process, if the clock was not stepped since it began.
	Self bool
	// Pinned marks one that we already watch, which the clock may not condemn.
	Pinned bool
	// Init marks a whole system's init. A record that says 1 is from a container.
	Init bool
	// MayWrite marks one that could have written the record: it is not leasereap, the file
	// is its user's, and it has not slept since before the write. This is found
	// out only for an owner named during our watch in an Exposed folder, and in a SeenOnly place.
	MayWrite bool
}
