// Package leases decides whether the owner of a record is alive. It does no
// I/O: [Judge] is a function of a record and the facts gathered about it.
//
// Most programs want one of the packages below this one: owner to ask after a
// process, hold to take a lease, or reaper to clear other programs' leases.
package leases

import (
	"iter"
	"slices"
	"time"
)

// Owner is what a record says about a process. Only PID is required.
type Owner struct {
	PID       int         `json:"pid"`
	Start     Fingerprint `json:"start,omitzero"`
	Boot      string      `json:"boot,omitempty"`
	Host      string      `json:"host,omitempty"`
	Namespace string      `json:"pid_namespace,omitempty"`
}

// Record is a claim that a process owns something.
type Record struct {
	Owner Owner
	// Command is a second process that keeps the claim alive, or zero.
	Command Owner
	// Machine is the id of the writer's machine, ":" if that has none, or "" if the record does not say.
	Machine string
	// Problem, if not empty, is why the record cannot be understood.
	Problem string
	// Ownerless is set, with a Problem, for a lock of a kind that names nobody.
	Ownerless bool
	// KnownBy says how we came to know the owners.
	KnownBy KnownBy
	// Written is the later of the record's own timestamp and its mtime.
	Written time.Time
	// Lstart is the owner's start as ps prints it, read as if in UTC, or zero. It
	// can speak for a process, but never against one.
	Lstart time.Time
	// SelfWritten is set if only the owner itself writes such a record.
	SelfWritten bool
	// Mine is set if the record's file belongs to our user, who is not root.
	Mine bool
	// NativePID is set if the writer numbers processes as the OS does. On
	// Windows, Git Bash and Cygwin do not.
	NativePID bool

	others *[]Owner // a pointer, so that Records stay comparable
}

// KnownBy is how the owners of a record are known. The values are those of events.
type KnownBy string

// The ways. All but the first are for locks that name nobody.
const (
	ByRecord      KnownBy = ""
	ByOpenLock    KnownBy = "open-lock"    // we saw a git have it open as only its maker does
	ByIndexLock   KnownBy = "index-lock"   // it was made while the maker of a dead index.lock ran
	ByBoundSocket KnownBy = "bound-socket" // we saw them hold the socket that was bound to it
)

// AddOwners names further processes that keep the claim alive. In a record with
// a Problem, they are the pids that its text seems to name.
func (r *Record) AddOwners(owners ...Owner) {
	if r.others != nil {
		owners = slices.Concat(*r.others, owners)
	}
	if len(owners) > 0 {
		r.others = &owners
	}
}

// Owners yields every process that the record names: Owner, Command, and those
// of AddOwners. The claim lasts as long as any of them.
func (r Record) Owners() iter.Seq[Owner] {
	return func(yield func(Owner) bool) {
		if r.Owner.PID != 0 && !yield(r.Owner) || r.Command.PID != 0 && !yield(r.Command) || r.others == nil {
			return
		}
		for _, o := range *r.others {
			if !yield(o) {
				return
			}
		}
	}
}
