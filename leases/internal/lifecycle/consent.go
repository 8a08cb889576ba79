package lifecycle

import (
	"time"

	"github.com/leasereap/leasereap/leases"
)

// This file says what `leasereap fix` may remove without a question.

// Naming is how a person has pointed at a record.
type Naming uint8

// The ways, the weakest first.
const (
	Unnamed       Naming = iota // a search has found it
	InNamedFolder               // it lies directly in a folder that was named
	Mentioned                   // the error text names it, or it belongs with something that was named
	AsArgument                  // its own path is an argument
)

// Origin is how fix came by a record.
type Origin struct {
	Naming Naming
	// InProject is set for a record of the working project. For a lock of git's, that is its repository.
	InProject bool
	// Covered is set if the sources of a bare sweep have it.
	Covered bool
}

// Consent is what it takes for fix to remove a record.
type Consent uint8

// The answers.
const (
	Impossible  Consent = iota
	OnlyIfAsked         // a yes to a question about it, or --yes with its path as an argument
	WithYes             // --yes
	WithoutAsking
)

// ConsentFor is the table in docs/fix.md.
func ConsentFor(d Diagnosis, o Origin, now time.Time) Consent {
	gits, isGits := d.Answer(RunsGit)
	dead, noGitCanOwn := d.Verdict().State == leases.Dead, isGits && gits.Coverage != SomeUnseen
	switch {
	case d.Next != Free && d.Next != SetAside:
		return Impossible
	case o.Covered && d.Next == Free && d.Watcher.State == Captured && d.Watcher.At.Sub(now) <= Patience && (dead || d.Watcher.At.IsZero()):
		return WithoutAsking
	case o.InProject && (noGitCanOwn || dead && d.Certainty == Known && !d.Has(Unproven, HoldsFiles)),
		o.Naming == InNamedFolder && (dead && d.Certainty <= Guessed || noGitCanOwn),
		o.Naming == Mentioned && (dead || noGitCanOwn),
		o.Naming == AsArgument:
		return WithYes
	default:
		return OnlyIfAsked
	}
}

// MayBlock reports whether a record that nobody has named is worth telling of.
func (d Diagnosis) MayBlock() bool {
	switch v := d.Verdict(); {
	case d.Next == Kill:
		return true
	case v.State == leases.Alive, d.IsLockFile():
		return false
	default: // a program whose record we never remove copes with a dead pid, but not with one that is in use again
		return v.State != leases.Dead || d.Next != NoStep || v.Reason == leases.PIDReused
	}
}

// IsLockFile reports whether the record is a file that names nobody, and is not git's. Most such files are meant to stay.
func (d Diagnosis) IsLockFile() bool { return d.Ownerless && d.Format.Kind == "file" }
