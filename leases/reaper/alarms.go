package reaper

import (
	"container/heap"
	"time"
)

// alarm is a place in the loop's one schedule. The zero alarm is not set.
type alarm struct {
	due   time.Time
	fire  func()
	index int // in the heap, plus 1
}

// alarms keeps every deadline behind one timer.
type alarms struct {
	heap  alarmHeap
	timer *time.Timer
}

// set arranges for fire to run after d, unless a is set to go off sooner.
func (s *alarms) set(a *alarm, d time.Duration, fire func()) {
	due := time.Now().Add(d)
	if a.index != 0 && a.due.Before(due) {
		return
	}
	s.cancel(a)
	a.due, a.fire = due, fire
	heap.Push(&s.heap, a)
	if a.index == 1 {
		s.timer.Reset(d)
	}
}

func (s *alarms) cancel(a *alarm) {
	if a != nil && a.index != 0 {
		heap.Remove(&s.heap, a.index-1)
	}
}

// ring runs what is due.
func (s *alarms) ring() {
	for now := time.Now(); len(s.heap) > 0 && !s.heap[0].due.After(now); {
		heap.Pop(&s.heap).(*alarm).fire()
	}
	if len(s.heap) > 0 {
		s.timer.Reset(time.Until(s.heap[0].due))
	}
}

type alarmHeap []*alarm

func (h alarmHeap) Len() int           { return len(h) }
func (h alarmHeap) Less(i, j int) bool { return h[i].due.Before(h[j].due) }

func (h alarmHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i+1, j+1
}

func (h *alarmHeap) Push(x any) {
	a := x.(*alarm)
	*h = append(*h, a)
	a.index = len(*h)
}

func (h *alarmHeap) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	(*h)[last], *h, a.index = nil, (*h)[:last], 0
	return a
}
