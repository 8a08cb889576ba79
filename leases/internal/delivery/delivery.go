// Package delivery writes events in order, on a goroutine of its own, and then runs
// their hooks. A slow or broken sink delays no reclaim: an event that finds the
// queue full waits on disk, as a tombstone or as the record itself.
package delivery

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"sync"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
)

const (
	// QueueSize bounds the events that wait in memory.
	QueueSize = 1 << 12
	// reserve is further room for the few events that nothing on disk stands for.
	reserve = 256
)

// Options configures a Delivery.
type Options struct {
	Sink events.Sink
	// Observe and Warn are as in reaper.Options, and may be nil.
	Observe func(events.Event)
	Warn    func(error)
	// Here, Version and Labels describe us in each event.
	Here    leases.Site
	Version string
	Labels  events.Labels
	// GiveUp has nothing written after a failure, in place of trying for ever.
	GiveUp bool
}

// Delivery is safe for concurrent use.
type Delivery struct {
	options  Options
	queue    chan *queuedEvent
	closed   chan struct{}
	progress chan struct{} // ready when an event is written or a hook has ended
	hookLife context.Context
	endHooks context.CancelFunc

	mu       sync.Mutex
	pending  int      // queued, or being written
	deferred int      // turned away since there was last room
	wantRoom []func() // called once the queue is half empty
	hooks    int      // waiting or running
	status   Status
	ended    bool // the last event has been queued
}

// Status sums up a Delivery so far.
type Status struct {
	// Backlog is how many events are not written yet.
	Backlog int
	// Failed is set once there has been a reclaim-failed event.
	Failed bool
	// Fallback is the back end that the one backend-degraded event named.
	Fallback string
	// Err is the error of the last write.
	Err error
}

type queuedEvent struct {
	event *events.Event
	hooks []*Hook
	done  func(written bool)
}

// New returns a Delivery that queues events until Start.
func New(o Options) *Delivery {
	d := &Delivery{options: o, queue: make(chan *queuedEvent, QueueSize+reserve), closed: make(chan struct{}), progress: make(chan struct{}, 1)}
	d.hookLife, d.endHooks = context.WithCancel(context.Background())
	return d
}

// Start begins writing.
func (d *Delivery) Start() { go d.writeAll() }

// Status waits for an Observe that is under way.
func (d *Delivery) Status() Status {
	d.mu.Lock()
	defer d.mu.Unlock()
	status := d.status
	status.Backlog = d.pending + d.deferred
	return status
}

func (d *Delivery) post(q queuedEvent, useReserve bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.enqueue(q, useReserve)
}

// enqueue returns false if there is no room. The caller holds mu.
func (d *Delivery) enqueue(q queuedEvent, useReserve bool) bool {
	if d.ended {
		return false
	}
	meta := &q.event.Event
	if meta.ID == "" {
		var id [16]byte
		rand.Read(id[:])
		meta.ID = hex.EncodeToString(id[:])
	}
	d.status.Failed = d.status.Failed || meta.Action == events.ReclaimFailed
	d.ended = meta.Action == events.WatchStopped
	room := d.pending < QueueSize || useReserve && d.pending < QueueSize+reserve
	// A record's state is posted again later, but a reclaim has happened now.
	if d.options.Observe != nil && (room || useReserve || meta.Action == events.LeaseReclaimed) {
		d.options.Observe(*q.event)
	}
	if !room {
		d.deferred++
		return false
	}
	d.pending++
	d.queue <- &q
	return true
}

// OnRoom calls f once the queue is half empty, which may be at once.
func (d *Delivery) OnRoom(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wantRoom = append(d.wantRoom, f)
	d.offerRoom()
}

func (d *Delivery) offerRoom() {
	if d.pending <= QueueSize/2 && !d.ended {
		for _, f := range d.wantRoom {
			f()
		}
		d.wantRoom, d.deferred = nil, 0
	}
}

func (d *Delivery) writeAll() {
	names := userNames{}
	for sequence := uint64(1); ; sequence++ {
		var q *queuedEvent
		select {
		case q = <-d.queue:
		case <-d.closed:
			return
		}
		q.event.Event.Sequence, q.event.User.Name = sequence, names.of(q.event.User.ID)
		written := d.write(q.event)
		for _, h := range q.hooks {
			if written {
				d.runHook(h, q.event)
			}
		}
		if q.done != nil {
			q.done(written)
		}
		d.mu.Lock()
		d.pending--
		d.offerRoom()
		d.signalProgress()
		d.mu.Unlock()
	}
}

func (d *Delivery) write(e *events.Event) bool {
	for retry := (lifecycle.Backoff{}); ; {
		failing := d.status.Err != nil // only this goroutine sets it
		select {
		case <-d.closed:
			return false
		default:
			if failing && d.options.GiveUp {
				return false
			}
		}
		err := d.options.Sink.Write(*e)
		if failing || err != nil {
			d.mu.Lock()
			d.status.Err = err
			d.mu.Unlock()
		}
		if err == nil || d.options.GiveUp {
			return err == nil
		}
		if !failing && d.options.Warn != nil {
			d.options.Warn(err)
		}
		select {
		case <-time.After(retry.Next(time.Now(), time.Second)):
		case <-d.closed:
		}
	}
}

func (d *Delivery) signalProgress() {
	select {
	case d.progress <- struct{}{}:
	default:
	}
}

// waitFor is for one goroutine at a time.
func (d *Delivery) waitFor(ctx context.Context, done func() bool) {
	for ctx.Err() == nil {
		d.mu.Lock()
		finished := done()
		d.mu.Unlock()
		if finished {
			return
		}
		select {
		case <-d.progress:
		case <-ctx.Done():
		}
	}
}

// Flush waits until every event is written and every hook has ended, or ctx is done.
func (d *Delivery) Flush(ctx context.Context) {
	d.waitFor(ctx, func() bool { return d.pending+d.hooks == 0 })
}

// EndHooks kills the hooks that run, and reports them and those that wait.
func (d *Delivery) EndHooks() {
	d.endHooks()
	d.waitFor(context.Background(), func() bool { return d.hooks == 0 })
}

// Close does not wait: a write to a stalled reader cannot be called back.
func (d *Delivery) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ended = true
	d.endHooks()
	close(d.closed)
}
