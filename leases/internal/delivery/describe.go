package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/wording"
	"github.com/leasereap/leasereap/watcher/process"
)

// Notice is a lifecycle.Report, with all that its event tells.
type Notice struct {
	lifecycle.Action
	Entry *store.Entry
	// Path is the record, or the database that has it under the key Row.
	Path, Row, Source string
	// Tombstone marks a failure that is about a tombstone.
	Tombstone bool
	// Facts, which may be nil, and Refusal explain a ReportUnknown.
	Facts   *leases.Facts
	Refusal string
	// Verdict is that of a record which a person has freed.
	Verdict leases.Verdict
	// Exit is that of the last owner, if we heard it. Account is then the owners'.
	Exit    *process.Exit
	Account process.Account
	Hooks   []*Hook
}

// Post queues a record's event, or returns false if there is no room. done, if not
// nil, is called on another goroutine once the event is written or given up.
func (d *Delivery) Post(n Notice, done func(written bool)) bool {
	now, name, pid := time.Now(), n.Entry.Name, n.Entry.Owner.PID
	q := queuedEvent{done: done}
	switch n.Report {
	case lifecycle.ReportUnknown:
		message := wording.Unknown(n.Reason, *n.Entry, *cmp.Or(n.Facts, &leases.Facts{}), wording.Name(n.Path, n.Row), n.Refusal)
		q.event = d.newEvent(events.LeaseUnknown, string(n.Reason), message)
	case lifecycle.ReportStale:
		message := wording.Stale(n.Reason, *n.Entry, n.Keep, wording.Name(n.Path, n.Row))
		q.event, q.hooks = d.newEvent(events.LeaseStale, string(n.Reason), message), n.Hooks
	case lifecycle.ReportReclaimed, lifecycle.ReportRecovered:
		message := "reclaimed " + name + ": " + wording.Death(n.Reason, pid)
		if n.Reason != leases.FreedByUser {
			message += wording.HowKnown(n.Entry.KnownBy)
		}
		if n.Reason == leases.FreedByUser && n.Verdict.State != "" {
			message += "; it was " + n.Verdict.String()
		}
		q.event, q.hooks = d.newEvent(events.LeaseReclaimed, string(n.Reason), message), n.Hooks
		q.event.Event.ID, q.event.Lease.Recovered = n.Entry.Sum.String(), n.Report == lifecycle.ReportRecovered
		if n.Exit != nil {
			q.event.Lease.Latency = max(now.Sub(n.Exit.At).Microseconds(), 1)
		}
	case lifecycle.ReportFailure:
		what := "cannot reclaim "
		if n.Tombstone {
			what = "cannot clear the tombstone of "
		}
		q.event = d.newFailure(what+name, n.Err)
	}
	e := q.event
	e.File.Path, e.Lease.Row, e.Lease.Source = n.Path, n.Row, n.Source
	e.Process.PID, e.Lease.Fields = pid, n.Entry.FieldMap()
	if pid != 0 {
		e.Lease.KnownBy = cmp.Or(string(n.Entry.KnownBy), "record")
	}
	e.User.ID = n.Entry.UID
	if n.Exit != nil {
		e.User.ID, e.Container.ID = cmp.Or(n.Account.UID, n.Entry.UID), n.Account.Container
		e.Lease.Backend = n.Exit.Backend
		if n.Exit.Status != nil && e.Event.Reason == string(leases.OwnerExited) {
			status := n.Exit.Status()
			e.Lease.Signal = status.Signal
			if status.Known && status.Signal == 0 {
				e.Process.ExitCode = &status.Code
			}
		}
	}
	return d.post(q, n.Tombstone && n.Report == lifecycle.ReportFailure)
}

// FolderFailed reports a folder or database that cannot be read.
func (d *Delivery) FolderFailed(path, source string, err error) {
	e := d.newFailure("cannot read "+path, err)
	e.File.Path, e.Lease.Source = path, source
	d.post(queuedEvent{event: e}, true)
}

// Degraded reports the first back end that has to stand in for another.
func (d *Delivery) Degraded(to string, cause error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.status.Fallback == "" {
		d.status.Fallback = to
		e := d.newEvent(events.BackendDegraded, "", fmt.Sprintf("falling back to %s: %v", to, cause))
		e.Lease.Backend, e.Error.Message = to, cause.Error()
		d.enqueue(queuedEvent{event: e}, true)
	}
}

// Announce reports the start or the stop of a watch. Nothing follows a stop.
func (d *Delivery) Announce(action events.Action, backend, message string) {
	e := d.newEvent(action, "", message)
	e.Lease.Backend = backend
	d.post(queuedEvent{event: e}, true)
}

// ReloadFailed reports sources that could not replace the running ones.
func (d *Delivery) ReloadFailed(cause error) {
	e := d.newEvent(events.ReloadFailed, "", "reload failed, and the old config stays in force: "+cause.Error())
	e.Error.Message = cause.Error()
	d.post(queuedEvent{event: e}, true)
}

// ecsVersion is the version of the Elastic Common Schema that our field names are from.
const ecsVersion = "8.11.0"

// newEvent escapes the message, since that may quote names.
func (d *Delivery) newEvent(action events.Action, reason, message string) *events.Event {
	level, outcome := "info", "success"
	switch action {
	case events.LeaseStale, events.BackendDegraded:
		level = "warn"
	case events.LeaseUnknown:
		level, outcome = "warn", "unknown"
	case events.ReclaimFailed, events.HookFailed, events.ReloadFailed:
		level, outcome = "error", "failure"
	default:
	}
	return &events.Event{
		Time: time.Now().Truncate(time.Microsecond), Message: events.Escape(message), Log: events.Log{Level: level},
		Event:   events.Meta{Action: action, Outcome: outcome, Reason: reason},
		Host:    events.Host{Name: d.options.Here.Host, Boot: events.Boot{ID: d.options.Here.Boot}},
		Service: events.Service{Name: "leasereap", Version: d.options.Version},
		Lease:   events.Lease{Schema: 1},
		Labels:  d.options.Labels,
		ECS:     events.ECS{Version: ecsVersion},
	}
}

// ErrStalled is the failure of a folder that hangs.
var ErrStalled = errors.New("its filesystem does not answer; the other folders are still served")

// newFailure makes a reclaim-failed event, whose reason is from a closed list.
func (d *Delivery) newFailure(what string, err error) *events.Event {
	reason := "error"
	switch {
	case errors.Is(err, store.ErrDisplaced):
		reason = "successor-displaced"
	case errors.Is(err, store.ErrBusy), errors.Is(err, ErrStalled):
		reason = "busy"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		reason = "not-permitted"
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		reason = "disk-full"
	case errors.Is(err, store.ErrLeftovers):
		reason = "unexpected-contents"
	}
	e := d.newEvent(events.ReclaimFailed, reason, what+": "+err.Error())
	e.Error.Message = err.Error()
	return e
}
