package sidecar

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases/events"
)

// ShowProgress shows a progress line if stderr is a terminal and a sweep takes long.
// Call it before Sweep. It returns a function that replaces the line with a summary.
func (s *Sidecar) ShowProgress() (finish func()) {
	if !output.IsTerminal(os.Stderr) {
		return func() {}
	}
	var reclaimed, others atomic.Int64
	s.observers = append(s.observers, func(e events.Event) {
		if a := e.Event.Action; a == events.LeaseStale || a == events.LeaseUnknown || a == events.ReclaimFailed {
			others.Add(1)
		} else if a == events.LeaseReclaimed && !e.Lease.Recovered {
			reclaimed.Add(1)
		}
	})
	// There is no total to show, since folders are listed while they are swept.
	counts := func() string { return fmt.Sprintf("%d reclaimed, %d left in place", reclaimed.Load(), others.Load()) }
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for pause := time.Second / 2; ; pause = time.Second / 10 {
			select {
			case <-time.After(pause):
				s.screen.SetProgress("sweeping: " + counts())
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		stop()
		running.Wait()
		s.screen.SetProgress("")
		fmt.Fprintln(os.Stderr, counts())
	}
}
