package kqueue

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/leasereap/leasereap/watcher/process"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fake is a scripted kernel. Only Wait is called off the test's goroutine.
type fake struct {
	running  map[int]uint64 // starts, by pid
	notes    map[int]uint64 // serials, by pid
	refuse   func(status bool) error
	afterAdd func()
	hidden   bool
	events   chan []Event
	broken   chan error
	closes   int
}

func start(t *testing.T) (*fake, process.Backend, chan process.Exit) {
	k := &fake{running: map[int]uint64{7: 100, 8: 200}, notes: map[int]uint64{}, events: make(chan []Event), broken: make(chan error, 2)}
	exits := make(chan process.Exit)
	q := New(exits, k)
	t.Cleanup(func() { q.Close() })
	return k, q, exits
}

func (k *fake) Add(pid int, serial uint64, status bool) error {
	if k.running[pid] == 0 {
		return syscall.ESRCH
	}
	if k.refuse != nil && k.refuse(status) != nil {
		return k.refuse(status)
	}
	k.notes[pid] = serial
	if k.afterAdd != nil {
		k.afterAdd()
	}
	return nil
}

func (k *fake) Wait() ([]Event, error) {
	select {
	case events := <-k.events:
		return events, nil
	case err := <-k.broken:
		return nil, err
	}
}

func (k *fake) Inspect(pid int) process.Info {
	switch start := k.running[pid]; {
	case start == 0:
		return process.Info{State: process.Missing}
	case k.hidden:
		return process.Info{State: process.Hidden}
	default:
		return process.Info{Identity: process.Identity{PID: pid, Start: start}, State: process.Running}
	}
}

func (k *fake) Delete(pid int) { delete(k.notes, pid) }
func (k *fake) Interrupt()     { k.broken <- os.ErrClosed }
func (k *fake) Close() error   { k.closes++; return nil }

func (k *fake) note(pid int) Event { return Event{PID: pid, Serial: k.notes[pid]} }

var seven, eight = process.Identity{PID: 7, Start: 100}, process.Identity{PID: 8, Start: 200}

func watch(t *testing.T, q process.Backend, id process.Identity, want error) {
	t.Helper()
	if err := q.Watch(id); !errors.Is(err, want) {
		t.Fatalf("Watch(%v) = %v, want %v", id, err, want)
	}
}

func TestAnExitIsTrustedWhileTheProcessStillShows(t *testing.T) {
	k, q, exits := start(t)
	watch(t, q, seven, nil)
	event := k.note(7)
	event.Status = process.WaitStatus(9)
	k.events <- []Event{event}
	if exit := <-exits; exit.Identity != seven || exit.Unsure || exit.Status().Signal != 9 {
		t.Fatalf("got %+v", exit)
	}
}

func TestGoneBeforeOrDuringRegistration(t *testing.T) {
	k, q, _ := start(t)
	watch(t, q, process.Identity{PID: 9, Start: 1}, process.ErrGone)
	k.afterAdd = func() { k.running[7] = 101 }
	watch(t, q, seven, process.ErrGone)
	k.afterAdd = func() { delete(k.running, 8) }
	watch(t, q, eight, process.ErrGone)
	if len(k.notes) != 0 {
		t.Fatalf("still registered: %v", k.notes)
	}
}

func TestARefusedStatusIsDoneWithout(t *testing.T) {
	k, q, exits := start(t)
	k.refuse = func(status bool) error { return map[bool]error{true: syscall.EACCES}[status] }
	watch(t, q, seven, nil)
	k.events <- []Event{k.note(7)}
	if exit := <-exits; exit.Identity != seven || exit.Status().Known {
		t.Fatalf("got %+v", exit)
	}
}

func TestScenario26ASandboxRefusalIsNoExit(t *testing.T) {
	k, q, _ := start(t)
	k.hidden = true
	if err := q.Watch(seven); err == nil || errors.Is(err, process.ErrGone) {
		t.Fatalf("a process that cannot be confirmed gave %v", err)
	}
	k.refuse = func(bool) error { return syscall.EPERM }
	watch(t, q, process.Identity{PID: 7}, syscall.EPERM)
}

func TestALateEventIsNotTheSuccessors(t *testing.T) {
	k, q, exits := start(t)
	watch(t, q, seven, nil)
	watch(t, q, eight, nil)
	late, successor := k.note(7), process.Identity{PID: 7, Start: 300}
	k.running[7] = successor.Start
	if err := q.Watch(successor); err == nil || k.note(7) != late {
		t.Fatalf("the successor took over a pending event: %v", err)
	}
	q.Unwatch(seven)
	watch(t, q, successor, nil)
	k.events <- []Event{late, k.note(8)}
	if exit := <-exits; exit.Identity != eight {
		t.Fatalf("got %+v", exit)
	}
}

func TestAThousandExitsAtOnce(t *testing.T) {
	k, q, exits := start(t)
	var events []Event
	for pid := 1000; pid < 2000; pid++ {
		k.running[pid] = 1
		watch(t, q, process.Identity{PID: pid, Start: 1}, nil)
		events = append(events, k.note(pid))
	}
	for batch := range slices.Chunk(events, 64) {
		k.events <- batch
		for _, event := range batch {
			if exit := <-exits; exit.PID != event.PID {
				t.Fatalf("got %+v, want pid %d", exit, event.PID)
			}
		}
	}
}

func TestABrokenQueueHandsItsProcessesBack(t *testing.T) {
	k, q, exits := start(t)
	watch(t, q, seven, nil)
	k.broken <- syscall.EBADF
	if exit := <-exits; exit.Identity != seven || !exit.Unsure {
		t.Fatalf("got %+v", exit)
	}
	watch(t, q, seven, syscall.EBADF)
}

func TestCloseTwiceWithAnExitUnread(t *testing.T) {
	k, q, _ := start(t)
	watch(t, q, seven, nil)
	k.events <- []Event{k.note(7)}
	if err := errors.Join(q.Close(), q.Close()); err != nil || k.closes != 1 {
		t.Fatalf("closed %d times: %v", k.closes, err)
	}
	watch(t, q, eight, os.ErrClosed)
}
