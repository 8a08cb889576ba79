package task

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

// More hang than are given a goroutine at first.
func TestGroupStopsWaitingForManyTasksThatHang(t *testing.T) {
	const stallTime = stallChecks * checkPeriod
	synctest.Test(t, func(t *testing.T) {
		g, limit, answer := NewGroup(func(Subject) {}), NewLimit(), make(chan struct{})
		defer g.Close()
		for i := range 3 * maxStarting {
			var task *Task
			task = g.New(Subject{Path: fmt.Sprint(i)}, limit, func() bool {
				<-answer
				task.Reach(Judged)
				return false
			})
			task.Expect(Judged)
			task.Wake()
		}
		time.Sleep(stallTime)
		if g.Reached(Judged) {
			t.Error("it did not wait")
		}
		time.Sleep(2 * stallTime)
		if !g.Reached(Judged) || len(g.Stalled()) != maxRunning {
			t.Errorf("reached %v, stalled %q", g.Reached(Judged), g.Stalled())
		}
		close(answer)
		synctest.Wait()
		if len(g.Stalled()) > 0 {
			t.Errorf("still stalled: %q", g.Stalled())
		}
	})
}
