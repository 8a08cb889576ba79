// Package process reads facts about processes and the machine they run on, and
// holds the types that the back ends of package watcher share.
//
// Signal 0, which delivers nothing, is the only signal that it sends.
package process

import "time"

// Identity names one process within one boot: a pid may be reused, but not
// together with its start.
type Identity struct {
	PID int
	// Start is the kernel's record of when the process began: clock ticks since
	// boot on Linux, microseconds since 1970 on macOS, a FILETIME on Windows.
	// It is 0 for a process that is hidden from us.
	Start uint64
}

// State says what kind of thing has a pid.
type State uint8

// The zero State is Hidden, so that an unfilled Info never reads as a death.
const (
	Hidden  State = iota // something has the pid, but we cannot look at it
	Running              // a process with a live thread, even a stopped one
	Thread               // a kernel thread, or a thread that leads no process
	Zombie               // a process that has exited and was not waited for
	Missing              // nothing
)

// Info is what Inspect found at a pid.
type Info struct {
	Identity
	State State
	// Foreign marks a Hidden process that belongs to another user, by two signs: we
	// may not signal it, and /proc does not list it.
	Foreign bool
	// Name is the command name. The process chooses it: escape it for display.
	Name string
	// Parent is the parent's pid, or 0.
	Parent int
	// Status is how a Zombie ended, where we may read that.
	Status Status
}

// Outlives reports whether i proves that the process id has exited.
func (i Info) Outlives(id Identity) bool {
	switch i.State {
	case Missing, Zombie, Thread:
		return true
	case Running:
		return id.Start != 0 && i.Start != id.Start
	default:
		return false
	}
}

// InitialNamespace is a Linux host's pid namespace. It has the same number on every
// kernel (PROC_PID_INIT_INO).
const InitialNamespace = "pid:[4026531836]"

// Machine is what a record may say about where its pid is valid. A field that
// cannot be read is empty.
type Machine struct {
	Host      string
	ID        string // the content of /etc/machine-id
	Boot      string
	Namespace string // the pid namespace, as in "pid:[4026531836]"
	// Contained is set in any child pid namespace but a distribution of WSL2.
	// Processes that we cannot see may then share our files.
	Contained bool
	// SystemContainer is set if we are Contained and pid 1 is a system's init,
	// as in LXC. The root mount is then the container's own, of whatever type.
	SystemContainer bool
	// HidesUsers is set if /proc shows us no process of another user, as with hidepid.
	HidesUsers bool
}

// Clock relates the starts of processes to the wall clock at one moment.
type Clock struct {
	// Boot is the wall time of the boot, where starts count from it. It moves
	// whenever the wall clock is stepped. It is zero on macOS and Windows.
	Boot time.Time
	// Drift is how far the wall clock has been stepped since /proc was mounted.
	Drift      time.Duration
	DriftKnown bool
	// DriftIsMinimum is set on a booted Linux system, WSL2 included. Its pid 1
	// starts seconds before /proc is mounted, and Drift reads low by that time.
	DriftIsMinimum bool
}
