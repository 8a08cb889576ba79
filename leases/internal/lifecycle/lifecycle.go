// Package lifecycle decides what happens to a record, from its first read to the
// deletion of its tombstone. It does no I/O, reads no clock and starts no goroutine:
// the caller runs each Action, and passes its result back as the next Input.
package lifecycle

import (
	"sync"
	"time"
)

// State is where a record is in its life.
type State uint16

// The states. They are bits, so that a row of the table can name several.
const (
	Judging    State = 1 << iota // it is being read, or its evidence gathered
	Watching                     // a process may own it, and we wait for the exit
	Settling                     // it names no owner, and may be half written or about to go
	Unknown                      // it cannot be judged
	Dead                         // its owners are gone, and its grace is running
	Removing                     // we are trying to free its name
	Reported                     // it is dead, and the policy leaves it in place
	Ignored                      // it is no record now, but an edit could make it one
	Recovering                   // it is a tombstone that we have yet to check
	Captured                     // it is a tombstone whose event is on its way
	Deleting                     // it is a tombstone whose event is written
	Gone                         // there is nothing left to do

	// Named are the states in which the record still has its name.
	Named   = Judging | Watching | Settling | Unknown | Dead | Removing | Reported | Ignored
	judged  = Watching | Settling | Unknown | Dead | Removing
	doubted = Settling | Unknown
)

// The first row that fits decides. An input that fits none changes nothing. A
// record may also stay in its state; tests hold the handlers to the third column.
var table = []struct {
	from   State
	on     InputKind
	to     State
	handle func(*step)
}{
	{Named, Changed, 0, (*step).read},
	{Named, Recheck, Judging, (*step).judgeAgain},
	{Named, Absent, Gone, (*step).forget},
	{Named, Skipped, Ignored, (*step).ignore},
	{Named, Content, Judging, (*step).compareContent},
	{Judging, Evidence, judged, (*step).judge},
	{Judging, Pinned, judged, (*step).followPins},
	{Watching, Exited, Judging | Dead | Removing, (*step).ownerExited},
	{Judging | doubted, Exited, Judging, (*step).suspectExited},
	{Judging | Watching | doubted, Timer, Judging, (*step).judgeAgain},
	{Dead | Removing, Timer, Removing, (*step).remove},
	{Removing, Refused, Reported, (*step).refuse},
	{Removing, Unused, Reported, (*step).reportStale},
	{Removing, InUse, 0, (*step).waitUntilUnused},
	{Removing, Replaced, Judging | Gone, (*step).readSuccessor},
	{Removing | Recovering, Busy, Gone, (*step).waitForGuard},
	{Removing | Recovering | Deleting, Failed, Gone, (*step).fail},
	{Removing | Recovering | Deleting, Displaced, Recovering | Gone, (*step).displace},
	{Removing | Recovering, Removed, Captured, (*step).reportReclaimed},
	{Named, NoRoom, 0, (*step).deferReport},
	{Recovering, Timer, 0, (*step).recover},
	{Recovering | Captured | Deleting, Changed, 0, (*step).recover},
	{Captured, Written, Deleting, (*step).scheduleDelete},
	{Deleting, InUse, Gone, (*step).deleteLater},
	{Deleting, Timer, 0, (*step).delete},
	{Recovering | Captured | Deleting, Absent | Replaced | NoRoom, Gone, (*step).forget},
}

// Step returns the record after an input, and the actions to run, in order. Only
// the last of them can have a result, but for a Report that finds NoRoom.
func Step(r Record, in Input, p Policy, now time.Time) (Record, []Action) {
	for _, row := range table {
		if row.from&r.State != 0 && row.on&in.Kind != 0 {
			s := steps.Get().(*step)
			defer steps.Put(s)
			*s = step{Record: r, in: in, policy: p, now: now}
			row.handle(s)
			return s.Record, s.actions
		}
	}
	return r, nil
}

// step is one call of Step.
type step struct {
	Record
	in      Input
	policy  Policy
	now     time.Time
	actions []Action
}

// steps saves a kilobyte of garbage at each Step.
var steps = sync.Pool{New: func() any { return new(step) }}

func (s *step) do(a Action) { s.actions = append(s.actions, a) }

// enter changes the state, which cancels the timer.
func (s *step) enter(state State) { s.State, s.Due, s.Awaited = state, time.Time{}, false }

// await sets the timer. A sweep, and run before its command, wait for a short one.
func (s *step) await(d time.Duration) {
	s.Awaited = d <= Patience
	if s.Awaited || !s.policy.Once {
		s.Due = s.now.Add(d)
	}
}

// later sets a timer that nobody waits for.
func (s *step) later(d time.Duration) {
	s.Due, s.Awaited = (time.Time{}), false
	if !s.policy.Once {
		s.Due = s.now.Add(d)
	}
}

// report asks for an event, unless the last one said the same.
func (s *step) report(a Action) {
	said := lastReport{a.Report, a.Reason}
	if a.Report == ReportStale { // dead is one state, whatever the reason
		said.reason = ""
	}
	a.Kind = Report
	if said != s.lastReport {
		s.lastReport = said
		s.do(a)
	}
}
