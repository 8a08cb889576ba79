package lifecycle

import (
	"errors"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// These handlers take a record from a dead verdict to the end of its tombstone.

// handleDead removes a dead record once its grace is over. That counts from the
// last write, or from the last exit that we saw if that is later.
func (s *step) handleDead(reason leases.Reason) {
	s.enter(Dead)
	s.reason = reason
	if s.since.IsZero() {
		s.since = s.now
	}
	from := s.Written
	if s.History.lastExit.After(from) {
		from = s.History.lastExit
	} else if from.IsZero() || from.After(s.since) { // a time in the future might never be due
		from = s.since
	}
	var left time.Duration
	if s.policy.Grace > 0 {
		left = s.policy.Grace - s.now.Sub(from)
	}
	if reason == leases.ContainerEnded || s.claimed { // a claim too ends just before its container's processes
		left = max(left, EndTime-s.now.Sub(s.since))
	}
	if left > 0 {
		s.await(left)
		return
	}
	s.remove()
}

// remove is the only source of Capture.
func (s *step) remove() {
	s.enter(Removing)
	if s.keptFor().Stays() {
		s.do(Action{Kind: Check})
		return
	}
	s.do(Action{Kind: Capture, Reason: s.reason, Waited: s.retry.Waited(s.now), LastExit: s.History.lastExit})
}

// keptFor says why the dead record is only reported.
func (s *step) keptFor() Keep {
	switch {
	case s.policy.Keep.Stays():
		return s.policy.Keep
	case neededByProgram(s.Entry, s.reason):
		return Keep{Why: Needed}
	case s.unseen():
		return Keep{Why: Unseen}
	default:
		return Keep{}
	}
}

func neededByProgram(e store.Entry, reason leases.Reason) bool {
	return e.Keep && reason != leases.PIDReused
}

func (s *step) unseen() bool { return s.seenOnly && !s.History.seen }

func (s *step) reportStale() { s.leave(s.keptFor()) }
func (s *step) refuse()      { s.leave(Keep{Protected, s.in.Err.Error()}) }

func (s *step) leave(why Keep) {
	s.enter(Reported)
	if s.reason != leases.Expired {
		s.Verdict = leases.Verdict{State: leases.Dead, Reason: s.reason}
	}
	s.report(Action{Report: ReportStale, Reason: s.reason, Keep: why})
}

// waitUntilUnused is quiet at first: it is most likely another sidecar's read, or
// the owner's own descriptor as it goes.
func (s *step) waitUntilUnused() {
	held := lastReport{ReportUnknown, leases.LockHeld}
	if s.lastReport != held && (s.retry.Waited(s.now) < BusyRetry || s.now.Sub(s.History.lastExit) < SettleTime) {
		s.await(s.retry.Next(s.now, 10*time.Millisecond))
		return
	}
	s.Verdict = leases.Verdict{State: leases.Unknown, Reason: leases.LockHeld}
	s.later(s.retry.Next(s.now, SlowRetry))
	s.report(Action{Report: held.kind, Reason: held.reason})
}

func (s *step) readSuccessor() {
	s.enter(Judging)
	switch waited := s.retry.Waited(s.now); {
	case waited < Patience:
		s.await(s.retry.Next(s.now, BusyRetry))
	case s.policy.Once:
		s.forget()
	default:
		s.later(s.retry.Next(s.now, SlowRetry))
	}
}

func (s *step) waitForGuard() {
	if s.retry.Waited(s.now) < Patience || s.in.OtherRowRemoved {
		s.await(s.retry.Next(s.now, BusyRetry))
		return
	}
	s.fail()
}

func (s *step) fail() {
	s.later(s.retry.Next(s.now, SlowRetry))
	s.report(Action{Report: ReportFailure, Err: s.in.Err})
	// A tombstone stays on disk for the next run. What it must not lose stays for good.
	if s.State != Removing && (s.policy.Once || errors.Is(s.in.Err, store.ErrLeftovers)) {
		s.forget()
	}
}

// displace goes on with the tombstone, which may be put back once the name is free.
func (s *step) displace() {
	s.enter(Recovering)
	s.fail()
}

func (s *step) reportReclaimed() {
	kind := ReportReclaimed
	if s.State == Recovering {
		kind = ReportRecovered
	}
	s.enter(Captured)
	s.retry = Backoff{}
	s.report(Action{Report: kind})
}

// deferReport lets the record itself stand for its event. A Recheck asks again.
func (s *step) deferReport() { s.lastReport = lastReport{} }

func (s *step) recover() { s.do(Action{Kind: Recover}) }

func (s *step) scheduleDelete() {
	s.enter(Deleting)
	if s.policy.Linger > 0 {
		s.await(s.policy.Linger)
		return
	}
	s.delete()
}

func (s *step) delete() {
	s.enter(Deleting)
	s.do(Action{Kind: Delete})
}

// deleteLater waits for a tombstone's opener to close it, or to write to it.
func (s *step) deleteLater() {
	s.later(s.retry.Next(s.now, SlowRetry))
	if s.policy.Once {
		s.forget()
	}
}
