package reaper

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// event starts an event. Its message is escaped, since it may quote names.
func (l *loop) event(action events.Action, reason, message string) *events.Event {
	level, outcome := "info", "success"
	switch action {
	case events.LeaseStale, events.BackendDegraded:
		level = "warn"
	case events.LeaseUnknown:
		level, outcome = "warn", "unknown"
	case events.ReclaimFailed, events.HookFailed:
		level, outcome = "error", "failure"
	default:
	}
	return &events.Event{
		Time: time.Now().Truncate(time.Microsecond), Message: events.Escape(message), Log: events.Log{Level: level},
		Event:   events.Meta{Action: action, Outcome: outcome, Reason: reason},
		Host:    events.Host{Name: l.here.Host, Boot: events.Boot{ID: l.here.Boot}},
		Service: events.Service{Name: "leasereap", Version: l.Version},
		Lease:   events.Lease{Schema: 1},
	}
}

// about adds what an event says of a record, and of the exit if we heard it.
func about(e *events.Event, p *place, entry *store.Entry, t *trouble) *events.Event {
	e.File.Path, e.Lease.Row = p.locator(entry.Name)
	e.Process.PID, e.Lease.Source, e.Lease.Fields = entry.Owner.PID, p.source.name(entry.Format), fieldsOf(entry)
	if t == nil || t.exit == nil {
		return e
	}
	if e.Lease.Backend = t.exit.Backend; t.exit.Status != nil && e.Event.Reason == string(leases.OwnerExited) {
		status := t.exit.Status()
		if e.Lease.Signal = status.Signal; status.Known && status.Signal == 0 {
			e.Process.ExitCode = &status.Code
		}
	}
	return e
}

func fieldsOf(entry *store.Entry) map[string]string {
	if len(entry.Fields) == 0 {
		return nil
	}
	fields := make(map[string]string, len(entry.Fields))
	for _, f := range entry.Fields {
		fields[f.Name] = f.Value
	}
	return fields
}

func (l *loop) post(letter *letter, useReserve bool) bool {
	meta := &letter.event.Event
	if meta.ID == "" {
		var id store.Sum
		rand.Read(id[:])
		meta.ID = hex.EncodeToString(id[:])
	}
	l.failed = l.failed || meta.Action == events.ReclaimFailed
	if l.Observe != nil {
		l.Observe(*letter.event)
	}
	posted := l.outbox.post(letter, useReserve)
	if !posted {
		l.turnedAway++
	}
	return posted
}

// say reports a record's state, unless that was the last thing said of it.
func (l *loop) say(r *record, action events.Action, reason string, build func() *events.Event) {
	t, state := r.troubled(), string(action)+" "+reason
	if t.said == state {
		return
	}
	if l.outbox.full() { // the record itself stands for the event, until there is room
		if !t.unsaid {
			l.turnedAway++
		}
		t.unsaid = true
		return
	}
	letter := &letter{event: about(build(), r.place, &r.Entry, t)}
	if action == events.LeaseStale {
		letter.hook = r.place.source
	}
	t.said, t.unsaid = state, !l.post(letter, false)
}

func (l *loop) sayUnknown(r *record, facts leases.Facts) {
	reason := string(r.verdict.Reason)
	l.say(r, events.LeaseUnknown, reason, func() *events.Event {
		message := "cannot judge " + r.Name + ": " + because(r.verdict, r.Record, facts)
		if refusal := r.place.refusal(r.Entry); refusal != "" {
			message += "; it is never removed, as " + refusal
		}
		return l.event(events.LeaseUnknown, reason, message)
	})
}

func (l *loop) sayStale(r *record, reason leases.Reason, kept string) {
	l.say(r, events.LeaseStale, "", func() *events.Event { // dead is one state, whatever the reason
		return l.event(events.LeaseStale, string(reason),
			fmt.Sprintf("%s is stale: %s; left in place, as %s%s", r.Name, death(reason, r.Owner.PID), kept, advice(r.Format.Advice)))
	})
}

func advice(text string) string {
	if text == "" {
		return ""
	}
	return ". " + text
}

// stuck reports whether a failure of a whole database has been reported, so that
// its other rows need not repeat it.
func (p *place) stuck() bool {
	if p.folder != nil {
		return false
	}
	for _, r := range p.records {
		if r.trouble != nil && strings.HasPrefix(r.trouble.said, string(events.ReclaimFailed)) {
			return true
		}
	}
	return p.problem != ""
}

func (l *loop) sayFailed(r *record, err error) {
	if r.place.stuck() {
		return
	}
	l.say(r, events.ReclaimFailed, "", func() *events.Event { return l.failure("cannot reclaim "+r.Name, err) })
}

func (l *loop) sayReclaimed(r *record, grave store.Tombstone) {
	freed := time.Now()
	e := l.reclaimed(r.place, grave, r.trouble)
	if exit := r.trouble.exit; exit != nil {
		e.Lease.Latency = max(freed.Sub(exit.At).Microseconds(), 1)
	}
	l.postGrave(e, r.place, grave)
}

func (l *loop) sayRecovered(p *place, grave store.Tombstone) {
	e := l.reclaimed(p, grave, nil)
	e.Lease.Recovered = true
	l.postGrave(e, p, grave)
}

func (l *loop) reclaimed(p *place, grave store.Tombstone, t *trouble) *events.Event {
	e := l.event(events.LeaseReclaimed, string(grave.Reason), "reclaimed "+grave.Name+": "+death(grave.Reason, grave.Owner.PID))
	e.Event.ID = grave.Sum.String()
	return about(e, p, &grave.Entry, t)
}

func (l *loop) postGrave(e *events.Event, p *place, grave store.Tombstone) {
	if l.post(&letter{event: e, hook: p.source, place: p, grave: grave}, false) {
		p.graves[grave.File()] = true
	}
}

// failure makes a reclaim-failed event, whose reason is from a closed list.
func (l *loop) failure(what string, err error) *events.Event {
	reason := "error"
	switch {
	case errors.Is(err, store.ErrDisplaced):
		reason = "successor-displaced"
	case errors.Is(err, store.ErrBusy):
		reason = "busy"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		reason = "not-permitted"
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		reason = "disk-full"
	case errors.Is(err, store.ErrLeftovers):
		reason = "unexpected-contents"
	}
	e := l.event(events.ReclaimFailed, reason, what+": "+err.Error())
	e.Error.Message = err.Error()
	return e
}

func (l *loop) graveFailed(p *place, grave store.Tombstone, err error) {
	if file := grave.File(); !p.reported[file] {
		e := about(l.failure("cannot clear the tombstone of "+grave.Name, err), p, &grave.Entry, nil)
		if l.post(&letter{event: e}, true) && !errors.Is(err, store.ErrLeftovers) { // a spent one does not come up again
			p.reported[file] = true
		}
	}
}

func (l *loop) placeFailed(s spot, err error) {
	e := l.failure("cannot read "+s.String(), err)
	e.File.Path, e.Lease.Source = s.String(), s.source.name(nil)
	l.post(&letter{event: e}, true)
}

func (l *loop) degraded(to string, cause error) {
	if l.standIn != "" {
		return
	}
	l.standIn = to
	e := l.event(events.BackendDegraded, "", fmt.Sprintf("falling back to %s: %v", to, cause))
	e.Lease.Backend, e.Error.Message = to, cause.Error()
	l.post(&letter{event: e}, true)
}

func (l *loop) watchStarted() {
	var found, sought []string
	records := 0
	for _, p := range l.places {
		found, records = append(found, p.String()), records+len(p.records)
	}
	for _, s := range l.sources {
		sought = append(sought, s.Path)
	}
	slices.Sort(found)
	message := fmt.Sprintf("watching %s with %s in %s", count(records, "record"), l.watcher.Name(), list(found))
	if len(found) == 0 {
		message = "found nothing to watch yet; waiting for " + list(sought)
	}
	e := l.event(events.WatchStarted, "", message)
	e.Lease.Backend = l.watcher.Name()
	l.post(&letter{event: e}, true)
}

func (l *loop) watchStopped() {
	e := l.event(events.WatchStopped, "", "stopped watching")
	e.Lease.Backend = l.watcher.Name()
	l.post(&letter{event: e}, true)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func list(paths []string) string {
	const most = 12
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
	}
	return strings.Join(paths, ", ")
}
