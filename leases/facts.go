package leases

import "time"

// Facts is what was found out about a record.
type Facts struct {
	Site
	Clock Clock
	// Processes are those that have a recorded pid, here or in a container
	// below us. Zombies are left out, unless they may have written a Witnessed record.
	Processes []Process
	// Lock is the kernel lock of a lease of our own on a local filesystem.
	Lock Lock
	// Watched is set if we have had a possible owner pinned.
	Watched bool
	// Exited is set if we pinned the confirmed owner and it exited.
	Exited bool
	// Note is nil if there is none.
	Note *Note
	// LostInCrash is set if the record is empty or all NUL bytes, and from before this boot.
	LostInCrash bool

	// User is the uid of the record's file.
	User int
	// UserHidden is set if /proc hides that user's processes from us.
	UserHidden bool

	// The rest matters only in an Exposed folder.

	// Sibling is set if another container's sidecar is present there, and
	// SiblingOutlived if that container may run on without its sidecar.
	Sibling, SiblingOutlived bool
	// Witnessed is set if the record came to name this owner while we watched.
	Witnessed bool
	// Claimed is set if another container's sidecar has confirmed an owner of its own
	// for this record. Containers that start together repeat both pids and starts.
	Claimed bool
}

// Site is where a record was found, as settled when it was first read.
type Site struct {
	// OS is "linux", "android", "darwin" or "windows".
	OS                    string
	Host, Boot, Namespace string
	// Machine is the content of /etc/machine-id.
	Machine string
	// Remote marks a network or cross-OS filesystem.
	Remote bool
	// Exported marks a local folder that this machine serves to others.
	Exported bool
	// Exposed marks a folder that processes outside our pid namespace may use.
	Exposed bool
	// Vouched is the operator's word that every writer is visible to us.
	Vouched bool
	// SeenOnly marks a place where a dead record is removed only if we saw its owner alive.
	SeenOnly bool
	// Arrived marks a record that was written while we watched.
	Arrived bool
}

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
	// out only for a Witnessed record in an Exposed folder, and in a SeenOnly place.
	MayWrite bool
}
