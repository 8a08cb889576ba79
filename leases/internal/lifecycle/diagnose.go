package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/watcher/process"
)

// This file decides for a person, as the rest of the package does for a watcher.

// Case is all that was gathered about one version of a record.
type Case struct {
	store.Entry
	// Path is the record, or the database that has it under the key Row.
	Path, Row, Source string
	// NoFile is set for a port, or for orphans that only run. Port is then 0 for the latter.
	NoFile    bool
	Port      int
	Certainty Certainty
	Facts     leases.Facts
	// Watcher is what a watcher with this Policy would do, and has the verdict.
	Watcher Prediction
	Policy  Policy

	// The rest is gathered only for Diagnose.

	Answers []Candidates
	// Protection is the store's reason why not even a person may remove it, or "".
	Protection string
	// OtherFiles says what a lock directory holds that may be its program's data, or is "".
	OtherFiles string
	Touches    Touches
	// Rewritten is set if the record kept changing as we looked, so that its holders may be a successor's.
	Rewritten bool
}

// Verdict is the record's.
func (c Case) Verdict() leases.Verdict { return c.Watcher.Verdict }

// Answer returns the answer with that basis, if it was asked for.
func (c Case) Answer(b Basis) (Candidates, bool) {
	i := slices.IndexFunc(c.Answers, func(a Candidates) bool { return a.Basis == b })
	if i < 0 {
		return Candidates{}, false
	}
	return c.Answers[i], true
}

// Certainty is how sure we are that the entry is a record of its format.
type Certainty uint8

// The certainties.
const (
	Known       Certainty = iota // a source, the user, or its name, place or content says so
	Guessed                      // it looks like a record, of no known format
	OnlyANumber                  // it is named as a lock and holds a number, which may be a version or a count
	MayHoldData                  // it names a pid, but its name or the rest of it suggests more than a lock
	Doubtful                     // some format can read it, but it may be no record at all
)

// Touches is what we have seen of the changes to a record's time.
type Touches struct {
	// Quiet is how long it has not changed.
	Quiet time.Duration
	// Seen counts the changes since we first looked.
	Seen int

	last       time.Time // the record's time at the last look
	quietSince time.Time // zero before the first look
}

// Update adds a look at the record's time.
func (t Touches) Update(last, now time.Time) Touches {
	switch {
	case t.quietSince.IsZero() || last.Before(t.last):
		t.quietSince = now.Add(-max(min(now.Sub(last), time.Hour), 0))
	case last.After(t.last):
		t.quietSince, t.Seen = now, t.Seen+1
	}
	t.last, t.Quiet = last, now.Sub(t.quietSince)
	return t
}

// HeartbeatTime outlasts the interval at which programs touch a lock to show that they live.
const HeartbeatTime = 11 * time.Second

// Blocker is one reason not to remove a record now.
type Blocker struct {
	Kind BlockerKind
	// Process is the one that blocks, for the kinds up to Orphan. It has no pid if we cannot find it.
	Process process.Details
	Basis   Basis
}

// BlockerKind is what stands in the way. The values are those of explain --json.
type BlockerKind string

// The kinds.
const (
	Locked     BlockerKind = "locked"
	Open       BlockerKind = "open"
	Bound      BlockerKind = "bound"
	OwnerRuns  BlockerKind = "owner-runs"
	MayBeOwner BlockerKind = "may-be-owner"
	Orphan     BlockerKind = "orphan" // Locked or Bound, by what a killed program left running

	Heartbeat    BlockerKind = "heartbeat" // we have seen somebody touch it
	NeverRemoved BlockerKind = "never-removed"
	HoldsFiles   BlockerKind = "holds-files" // it can be set aside, but not deleted
	Unidentified BlockerKind = "unidentified"
	JustTouched  BlockerKind = "just-touched" // only time can tell whether it has a Heartbeat
	Unproven     BlockerKind = "unproven"     // consent lifts this one, and no other
)

// Next is what a blocked user does next.
type Next uint8

// The steps.
const (
	NoStep Next = iota
	Kill        // the processes of the blockers that are an Orphan
	Wait
	Free
	SetAside
)

// Diagnosis is a Case, with what follows from it.
type Diagnosis struct {
	Case
	// Blockers has the plainest first.
	Blockers []Blocker
	Next     Next
}

// Diagnose says what keeps a record from being freed, and what to do about it.
func Diagnose(c Case) Diagnosis {
	d := Diagnosis{Case: c, Blockers: slices.Concat(c.holders(), c.otherBlockers())}
	switch {
	case d.Has(Orphan):
		d.Next = Kill
	case c.NoFile:
	case d.InUse():
		d.Next = Wait
	case d.Has(NeverRemoved, Unidentified):
	case d.Has(HoldsFiles):
		d.Next = SetAside
	default:
		d.Next = Free
	}
	return d
}

// Has reports whether there is a blocker of one of these kinds.
func (d Diagnosis) Has(kinds ...BlockerKind) bool {
	return slices.ContainsFunc(d.Blockers, func(b Blocker) bool { return slices.Contains(kinds, b.Kind) })
}

// InUse reports whether there is a blocker that ends when some process does.
func (d Diagnosis) InUse() bool {
	return d.Has(Locked, Open, Bound, OwnerRuns, MayBeOwner, Orphan, Heartbeat)
}

// holders has a blocker for each candidate.
func (c Case) holders() (blockers []Blocker) {
	kinds := [...]BlockerKind{HoldsLock: Locked, HasOpen: Open, BoundSocket: Bound, Listens: Bound, InProject: Bound, RunsProgram: MayBeOwner, RunsGit: MayBeOwner, Recorded: MayBeOwner}
	if c.Verdict().State == leases.Alive {
		kinds[Recorded] = OwnerRuns
	}
	if c.heldOnlyByOrphans() {
		for _, basis := range holding {
			kinds[basis] = Orphan
		}
	}
	for _, answer := range c.Answers {
		for _, p := range answer.Processes {
			blockers = append(blockers, Blocker{kinds[answer.Basis], p, answer.Basis})
		}
	}
	if len(blockers) == 0 && c.Verdict().State == leases.Alive {
		return []Blocker{{Kind: OwnerRuns, Basis: Recorded}}
	}
	slices.SortStableFunc(blockers, func(a, b Blocker) int {
		return cmp.Or(cmp.Compare(a.Basis, b.Basis), cmp.Compare(a.Process.Start, b.Process.Start), a.Process.PID-b.Process.PID)
	})
	return blockers
}

func (c Case) otherBlockers() (blockers []Blocker) {
	_, isGits := c.Answer(RunsGit)
	hasHolder := slices.ContainsFunc(c.Answers, func(a Candidates) bool { return len(a.Processes) > 0 })
	mayHaveHeartbeat := c.Verdict().State == leases.Unknown && !isGits && !hasHolder && c.Touches.Quiet < HeartbeatTime
	for _, b := range []struct {
		kind  BlockerKind
		holds bool
	}{
		{Heartbeat, mayHaveHeartbeat && c.Touches.Seen > 0 || c.Rewritten},
		{NeverRemoved, c.Protection != "" || c.Format.Action == "never" || c.ReadError || neededByProgram(c.Entry, c.Verdict().Reason)},
		{HoldsFiles, c.OtherFiles != ""},
		{Unidentified, c.Certainty == Doubtful},
		{JustTouched, mayHaveHeartbeat && c.Touches.Seen == 0},
		{Unproven, c.Certainty == MayHoldData || c.Certainty == OnlyANumber || !c.ownersAreGone() && c.Verdict().State != leases.Alive},
	} {
		if b.holds {
			blockers = append(blockers, Blocker{Kind: b.kind})
		}
	}
	return blockers
}

// ownersAreGone reports whether some complete answer has no process left.
func (c Case) ownersAreGone() bool {
	return slices.ContainsFunc(c.Answers, func(a Candidates) bool { return a.Coverage == Complete && len(a.Processes) == 0 })
}

// holding are the bases on which a process itself is in the way, and not just its record.
var holding = []Basis{HoldsLock, BoundSocket, Listens, InProject}

// heldOnlyByOrphans reports whether all candidates hold the lock, the socket or the port, and seem
// left behind by a killed program. A script may run the advice unread, so in any doubt it is false.
func (c Case) heldOnlyByOrphans() bool {
	var holders, others []process.Details
	for _, a := range c.Answers {
		if slices.Contains(holding, a.Basis) {
			holders = append(holders, a.Processes...)
		} else {
			others = append(others, a.Processes...)
		}
	}
	isHolder := func(pid int) bool {
		return slices.ContainsFunc(holders, func(p process.Details) bool { return p.PID == pid })
	}
	// They may work for an owner that is elsewhere, that we cannot see, or whose name we cannot read.
	ownerElsewhere := slices.ContainsFunc(others, func(p process.Details) bool { return !isHolder(p.PID) }) ||
		c.Owner.PID != 0 && !c.ownersAreGone() && c.Verdict().State != leases.Alive || c.Problem != "" && !c.Ownerless
	return !c.Rewritten && !ownerElsewhere && !slices.ContainsFunc(holders, func(p process.Details) bool {
		return p.PID == 0 || !isHolder(p.Parent) && !c.leftBehind(p)
	})
}

func (c Case) leftBehind(p process.Details) bool {
	if c.Locks { // a lease of ours, which names both hold and its command
		return c.ownersAreGone()
	}
	return p.Abandoned || p.MayBeOrphan() && p.Attached && !p.Detached && c.ownersAreGone()
}

// Permission is the answer to "may a person's free go on?".
type Permission uint8

// The answers.
const (
	Refuse   Permission = iota // a blocker forbids it
	Outdated                   // the record or its verdict is not what the person agreed to
	NotYet                     // ask again soon
	Proceed
)

// Permit is asked before each try at a removal that a person has agreed to. now is a fresh
// diagnosis, and waited how long ago the first was made.
func Permit(agreed, now Diagnosis, waited time.Duration) Permission {
	switch {
	case now.Next != agreed.Next:
		return Refuse
	case now.Sum != agreed.Sum, now.Has(Unproven) && !agreed.Has(Unproven):
		return Outdated
	case now.Has(JustTouched), now.Verdict().Reason == leases.ContainerEnded && waited < EndTime:
		return NotYet
	default:
		return Proceed
	}
}
