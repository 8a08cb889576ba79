package reaper

import (
	"sync/atomic"
	"time"

	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/internal/store"
)

const (
	// outboxSize bounds the events that wait in memory. Beyond it they wait on
	// disk: a reclaim as its tombstone, any other state as the record itself.
	outboxSize = 1 << 14
	// reserve is room for the few events that nothing on disk stands for.
	reserve = 256
)

// letter is an event on its way out.
type letter struct {
	event *events.Event
	hook  *source // not nil if its hook is to run afterwards
	place *place  // not nil if grave is to be buried afterwards
	grave store.Tombstone
	sent  bool
}

// outbox writes events on a goroutine of its own, so that a slow or broken sink
// delays no reclaim. Every letter comes back on written.
type outbox struct {
	sink    events.Sink
	warn    func(error)
	queue   chan *letter
	written chan *letter
	done    chan struct{}
	err     atomic.Pointer[error]
	pending int // posted and not yet back; the loop's
}

func newOutbox(sink events.Sink, warn func(error)) *outbox {
	return &outbox{
		sink: sink, warn: warn, done: make(chan struct{}),
		queue: make(chan *letter, outboxSize+reserve), written: make(chan *letter, outboxSize+reserve),
	}
}

func (o *outbox) full() bool { return o.pending >= outboxSize }

// pressing reports whether burials should go first, to make room.
func (o *outbox) pressing() bool { return len(o.written) > outboxSize*3/4 }

// post never blocks. It returns false if there is no room.
func (o *outbox) post(letter *letter, useReserve bool) bool {
	if o.pending == cap(o.queue) || o.full() && !useReserve {
		return false
	}
	o.pending++
	o.queue <- letter
	return true
}

// failure returns the error of the last write.
func (o *outbox) failure() error {
	if err := o.err.Load(); err != nil {
		return *err
	}
	return nil
}

// start begins writing. With giveUp, nothing is written after a failure.
func (o *outbox) start(giveUp bool) {
	go func() {
		var sequence uint64
		for letter := range o.queue {
			sequence++
			letter.event.Event.Sequence = sequence
			letter.sent = (!giveUp || o.failure() == nil) && o.write(letter.event, giveUp)
			select {
			case <-o.done:
				return
			default:
				o.written <- letter
			}
		}
	}()
}

func (o *outbox) write(e *events.Event, giveUp bool) bool {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := o.sink.Write(*e)
		if err == nil {
			o.err.Store(nil)
			return true
		}
		if first := o.err.Swap(new(err)) == nil; giveUp {
			return false
		} else if first && o.warn != nil {
			o.warn(err)
		}
		select {
		case <-time.After(pause):
		case <-o.done:
			return false
		}
	}
}

// close does not wait: a write to a stalled reader cannot be called back.
func (o *outbox) close() {
	close(o.done)
	close(o.queue)
}
