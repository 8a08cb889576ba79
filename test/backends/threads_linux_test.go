package backends

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// In both cases the kernel announces the exit of the thread that has the
// process's pid, and the process lives on.

func TestMainThreadGoneFirst(t *testing.T) { outlivesItsMainThread(t, rig.EndMainThread) }

func TestExecFromASecondThread(t *testing.T) { outlivesItsMainThread(t, rig.ExecFromThread) }

func outlivesItsMainThread(t *testing.T, trick rig.Trick) {
	eachWatcher(t, func(t *testing.T, s subject) {
		watchedBefore, first := s.watched()
		watchedBefore.Do(trick)
		watchedAfter, second := start(t)
		watchedAfter.Do(trick)
		rig.Must(t, s.Watch(second))
		s.wantQuiet()

		watchedBefore.Kill()
		s.wantExit(first)
		watchedAfter.Exit()
		s.wantExit(second)
	})
}
