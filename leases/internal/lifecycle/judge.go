package lifecycle

import (
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/watcher/process"
)

// These handlers take a record from its reading to a verdict.

func (s *step) read() { s.do(Action{Kind: Read}) }

func (s *step) judgeAgain() {
	s.enter(Judging)
	s.read()
}

func (s *step) gather() {
	s.enter(Judging)
	// A note lists the owners in containers too, so a sweep that writes notes always searches. It
	// searches first, and so looks at the pids only once.
	if s.policy.Once && s.policy.Notes && s.Owner.PID != 0 && s.Owner.Namespace == "" {
		s.do(Action{Kind: Search})
		return
	}
	s.do(Action{Kind: Gather})
}

func (s *step) forget() {
	s.enter(Gone)
	s.unpinAll()
}

func (s *step) ignore() {
	s.unpinAll()
	s.Record = NewRecord(s.Name)
	s.enter(Ignored)
}

func (s *step) unpinAll() {
	if len(s.History.Pinned) > 0 {
		s.History.Pinned = nil
		s.do(Action{Kind: Unpin})
	}
}

func (s *step) compareContent() {
	e := s.in.Entry
	if s.Format != nil && e.Sum == s.Sum && e.Problem == s.Problem && sameLearnedOwners(e.Record, s.Record.Record) {
		s.Entry = *e
		if s.State == Judging { // a reload may have changed its format
			s.gather()
		}
		return
	}
	// A torn rewrite keeps the history: its owner is most likely the same.
	if owner := (recordedOwner{e.Owner.PID, e.Owner.Start.Value, e.Owner.Namespace}); (e.Problem == "" || e.Ownerless) && owner != s.History.of {
		s.unpinAll()
		if s.History.confirmed { // we have not looked for the sibling since
			s.sibling, s.siblingEnds = false, nil
		}
		s.History, s.lastReport = History{of: owner, Witnessed: s.in.Witnessed}, lastReport{}
	}
	// Pids repeat in containers, so a new owner may write the pid of a stale record.
	if s.in.Witnessed && e.Written.Sub(s.Written) > maxHeartbeat {
		s.History.Witnessed = true
	}
	if e.Problem == "" || s.Problem == "" || e.Ownerless {
		s.since = time.Time{}
	}
	if !s.policy.Once { // or a crash loop would keep a sweep going
		s.retry = Backoff{}
	}
	// Whoever wrote this version outlived the exits that we have heard of, and may
	// be a hidden process that has the pid of one of them.
	h := &s.History
	s.Entry, h.Exited, h.exitedOnce, h.ours, h.noted = *e, false, nil, false, false
	h.seen, s.claimed = false, false
	h.Gone = slices.DeleteFunc(slices.Clone(h.Gone), hidden)
	s.gather()
}

// sameLearnedOwners matters for a lock that names nobody, whose known owners change while its file does not.
func sameLearnedOwners(a, b leases.Record) bool {
	return a.KnownBy == leases.ByRecord || slices.Equal(slices.Collect(a.Owners()), slices.Collect(b.Owners()))
}

// hidden reports whether a process is known only by its pid, so that the next to
// have that pid would look the same.
func hidden(id process.Identity) bool { return id.Start == 0 }

// judge reaches a verdict, and pins whoever could be the owner before acting on it.
func (s *step) judge() {
	h, facts := &s.History, *s.in.Facts
	s.followSibling(facts.Siblings)
	if h.confirmed || h.ours {
		facts.PIDSpace, facts.Siblings = leases.SharedPIDSpace, leases.NoSibling
	} else if s.sibling && !facts.Siblings.Present() { // it has only just left
		facts.Siblings = leases.Sibling
	}
	if !h.confirmed && !h.ours && s.in.Facts.Siblings.MayBeMissed() {
		h.Witnessed = false // the record may be that sibling's, even once we see it no more
	}
	verdict := leases.Judge(s.Record.Record, facts)
	h.confirmed = h.confirmed || verdict.Reason == leases.Confirmed
	h.ours = h.ours || verdict.Reason == leases.Unconfirmed || Watchable(verdict.Reason)
	h.seen = h.seen || h.confirmed || facts.Note != nil || s.KnownBy != leases.ByRecord || verdict.Reason == leases.Unconfirmed && s.writerRuns(facts)
	s.seenOnly, s.claimable, s.claimed = facts.Removal == leases.SeenOnly, Claimable(s.Record.Record, facts.Site), s.claimed || facts.Claim == leases.ClaimedBySibling
	// But for a note, one pass has no use for further owners of a record that is alive.
	s.search = s.in.Partial && (!s.policy.Once || s.policy.Notes || verdict.State != leases.Alive)
	if !s.search || verdict.State == leases.Alive {
		s.Verdict = verdict
	}
	if s.since.IsZero() && (verdict.Reason == leases.Unreadable || verdict.Reason == leases.NoOwner) {
		s.since = s.now
		if facts.Arrived != leases.DuringWatch && !s.Written.IsZero() && s.Written.Before(s.now) {
			s.since = s.Written
		}
	}
	s.note(facts, verdict)
	if pins := s.choosePins(facts, verdict); !slices.Equal(pins, h.Pinned) {
		h.Pinned = pins
		s.do(Action{Kind: Pin})
		return
	}
	s.decide()
}

// writerRuns reports whether one of the possible owners could have written the record.
func (s *step) writerRuns(facts leases.Facts) bool {
	return slices.ContainsFunc(leases.Suspects(s.Record.Record, facts), func(p leases.Process) bool { return p.MayWrite })
}

// followSibling counts a sibling as present until EndTime after we first miss its
// lock, since its processes outlive that.
func (s *step) followSibling(seen leases.Siblings) {
	switch {
	case seen.Present():
		s.sibling, s.siblingEnds = true, nil
	case !s.sibling:
	case s.siblingEnds == nil:
		s.siblingEnds = new(s.now.Add(EndTime))
	case !s.now.Before(*s.siblingEnds):
		s.sibling = false
	}
}

// note asks for a note, once all the possible owners of a live record are known.
func (s *step) note(facts leases.Facts, verdict leases.Verdict) {
	seen := verdict.Reason == leases.Confirmed || verdict.Reason == leases.Unconfirmed && !s.unseen()
	// A successor could repeat a row that has no time, and would then inherit its note.
	if !s.policy.Notes || !seen || s.search || s.History.noted || s.Written.IsZero() {
		return
	}
	var owners []process.Identity
	for _, p := range leases.Suspects(s.Record.Record, facts) {
		owners = append(owners, process.Identity{PID: p.Outer, Start: p.Start})
	}
	if !slices.ContainsFunc(owners, hidden) {
		s.History.noted = true
		s.do(Action{Kind: Note, Owners: owners})
	}
}

func (s *step) choosePins(facts leases.Facts, verdict leases.Verdict) (pins []process.Identity) {
	exitSettles := verdict.State == leases.Alive || Watchable(verdict.Reason) || facts.Note != nil && facts.Note.Ended
	if s.search || verdict.Reason == leases.Unreadable {
		pins = slices.Concat(s.History.Pinned, s.History.lost) // these facts cannot clear them
	}
	s.running, s.History.lost = 0, nil
	// Only a confirmed owner is sure to be a holder of the lock.
	withoutLock := facts
	withoutLock.Lock = leases.NoLock
	s.History.mustPoll = verdict.Reason == leases.LockHeld && leases.Judge(s.Record.Record, withoutLock).Reason != leases.Confirmed
	for _, p := range leases.Suspects(s.Record.Record, facts) {
		id := process.Identity{PID: p.Outer, Start: p.Start}
		s.running = p.PID
		switch {
		case s.policy.Once || verdict.State == leases.Dead:
		case !exitSettles && s.policy.ExpireAfter == 0:
		case p.Outer == 0:
			s.History.mustPoll = true
		case !slices.Contains(pins, id):
			pins = append(pins, id)
		}
	}
	return pins
}

// Watchable reports whether an unknown record has a process that may own it.
func Watchable(reason leases.Reason) bool {
	return reason == leases.Hidden || reason == leases.ClockUncertain
}

func (s *step) followPins() {
	h := &s.History
	h.Pinned = without(without(h.Pinned, s.in.Gone...), s.in.Unpinned...)
	h.Watched = h.Watched || len(h.Pinned) > 0
	h.lost, h.mustPoll = s.in.Unpinned, h.mustPoll || len(s.in.Unpinned) > 0
	if len(s.in.Gone) > 0 {
		h.Gone, h.lastExit = slices.Concat(h.Gone, s.in.Gone), s.now
		s.gather()
		return
	}
	s.decide()
}

func without(ids []process.Identity, drop ...process.Identity) []process.Identity {
	if len(drop) == 0 {
		return ids
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id process.Identity) bool { return slices.Contains(drop, id) })
}

// decide does what the verdict calls for.
func (s *step) decide() {
	switch v := s.Verdict; {
	case s.search:
		s.do(Action{Kind: Search})
	case v.State == leases.Dead && s.untilClaimed() > 0:
		s.await(s.untilClaimed())
	case v.State == leases.Dead:
		s.handleDead(v.Reason)
	case v.State == leases.Alive || Watchable(v.Reason):
		s.watch()
	case v.Reason == leases.Unreadable && s.now.Sub(s.since) < SettleTime:
		s.enter(Settling)
		wait := SettleTime - s.now.Sub(s.since)
		if s.ReadError {
			wait = min(wait, s.retry.Next(s.now, s.policy.PollInterval))
		}
		s.await(wait)
	case v.Reason == leases.NoOwner && s.now.Sub(s.since) < SettleTime && !s.policy.Once: // most are gone by then
		s.enter(Settling)
		s.later(SettleTime - s.now.Sub(s.since))
	default:
		s.doubt()
	}
}

// untilClaimed is how much longer a sibling may have a live owner that it does not claim:
// it has yet to read a new record, or it has left and its processes have yet to die.
func (s *step) untilClaimed() time.Duration {
	switch age := s.now.Sub(s.Written); {
	case !s.claimable || !s.sibling:
		return 0
	case s.siblingEnds != nil:
		return s.siblingEnds.Sub(s.now)
	case age < 0: // a record that is dated in the future might never be old enough
		return 0
	default:
		return ClaimTime - age
	}
}

func (s *step) watch() {
	s.enter(Watching)
	// Unless we look for claims at the exit, a sibling would count against a much later version.
	s.sibling = s.sibling && s.claimable
	s.since = (time.Time{})
	if s.Verdict.State == leases.Alive {
		s.lastReport = lastReport{}
	} else {
		s.report(Action{Report: ReportUnknown, Reason: s.Verdict.Reason})
	}
	if len(s.History.Pinned) == 0 || s.History.mustPoll {
		s.later(s.retry.Next(s.now, s.policy.PollInterval))
	} else {
		s.retry = Backoff{}
	}
}

// doubt reports an unknown record, or expires it if the policy asks for that.
func (s *step) doubt() {
	s.enter(Unknown)
	if s.Problem == "" {
		s.since = time.Time{}
	}
	switch left, expires := s.untilExpiry(); {
	case s.ReadError || s.History.mustPoll:
		s.later(s.retry.Next(s.now, s.policy.PollInterval))
	case expires && left <= 0:
		s.reason = leases.Expired
		s.remove()
		return
	case s.sibling && s.Problem == "":
		wait := s.retry.Next(s.now, SlowRetry)
		if s.siblingEnds != nil {
			wait = s.siblingEnds.Sub(s.now)
		}
		if expires {
			wait = min(wait, left)
		}
		s.later(wait)
	case expires:
		s.later(left)
	}
	s.report(Action{Report: ReportUnknown, Reason: s.Verdict.Reason})
}

func (s *step) untilExpiry() (left time.Duration, expires bool) {
	spared := s.running != 0 || len(s.History.Pinned) > 0 || s.Unread || s.Written.IsZero()
	return s.policy.ExpireAfter - s.now.Sub(s.Written), s.policy.ExpireAfter > 0 && !spared
}

// noteExit reports whether the process is surely gone, and not just out of sight.
func (s *step) noteExit() bool {
	h, exit := &s.History, s.in.Exit
	id := exit.Identity
	h.Pinned = without(h.Pinned, id)
	switch {
	case exit.Unsure:
	case hidden(id) && !slices.Contains(h.exitedOnce, id):
		// The pin may be older than the record, and the exit that of an earlier
		// process with the pid. The pin that follows is newer, and settles it.
		h.exitedOnce, h.lastExit = append(slices.Clip(h.exitedOnce), id), exit.At
	default:
		h.Gone, h.lastExit = append(slices.Clip(h.Gone), id), exit.At
		return true
	}
	h.lost = append(slices.Clip(h.lost), id)
	return false
}

// ownerExited is the fast path. Every possible owner was pinned, those in
// containers too, so the last exit needs no look at any process.
func (s *step) ownerExited() {
	surelyGone := s.noteExit()
	switch h := &s.History; {
	case !surelyGone || h.mustPoll || s.Locks: // a child may have the kernel lock
		s.gather()
	case len(h.Pinned) == 0 && s.claimable: // another container may have claimed it since
		h.Exited = true
		s.gather()
	case len(h.Pinned) == 0:
		h.Exited, s.Verdict = true, leases.Verdict{State: leases.Dead, Reason: leases.OwnerExited}
		s.handleDead(leases.OwnerExited)
	}
}

func (s *step) suspectExited() {
	s.noteExit()
	s.gather()
}
