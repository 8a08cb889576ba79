package simulation

import (
	"github.com/leasereap/leasereap/leases/internal/delivery"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
)

// fakeOutbox is a worker.Outbox that behaves as package delivery does.
type fakeOutbox struct {
	*sidecar
	queue    []queuedEvent
	wantRoom []func()
	gaveUp   bool // as a sweep does after a failed write
}

type queuedEvent struct {
	reclaimed *tombstone
	id        string // the tombstone's name when the event was made
	done      func(written bool)
}

func (o *fakeOutbox) Post(n delivery.Notice, done func(written bool)) bool {
	if reserved := n.Tombstone && n.Report == lifecycle.ReportFailure; len(o.queue) >= o.world.sinkRoom && !reserved {
		return false
	}
	o.world.reached.reports |= 1 << n.Report
	if log := o.world.log; log != nil {
		log("    event " + reportNames[n.Report] + " " + n.Entry.Name + " " + string(n.Reason))
	}
	e := queuedEvent{reclaimed: o.stepping.checkEvent(n), done: done}
	if e.reclaimed != nil {
		e.id = e.reclaimed.nameOnDisk
	}
	o.queue = append(o.queue, e)
	return true
}

func (*fakeOutbox) FolderFailed(string, string, error) {}

func (o *fakeOutbox) OnRoom(f func()) {
	o.wantRoom = append(o.wantRoom, f)
	o.offerRoom()
}

func (o *fakeOutbox) offerRoom() {
	if len(o.queue) <= o.world.sinkRoom/2 {
		callAll(&o.wantRoom)
	}
}

func (o *fakeOutbox) writeEvent() bool {
	if len(o.queue) == 0 {
		return false
	}
	e := o.queue[0]
	if t := e.reclaimed; t != nil && t.nameOnDisk == e.id && !o.gaveUp {
		t.eventWritten = true
	}
	o.queue = o.queue[1:]
	if e.done != nil {
		e.done(!o.gaveUp)
	}
	o.offerRoom()
	return true
}
