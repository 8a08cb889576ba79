package plain

import (
	"os"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestCodevReadsDoNotWakeUs(t *testing.T) {
	t.Parallel()
	for state, enter := range databaseStates {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			cli, db := suite.NewCodevDB(t, "0s")
			cli.Backend = "pidfd"
			owner := rig.StartOwner(t)
			db.Insert("a", "shell", owner.PID, time.Now())
			enter(db)
			w, waiter := cli.Watch(), cli.Start(suite.Judged(cli, "wait", db.Path+"#a")...)
			rig.Eventually(t, "wait to have started", func() bool { return suite.HasOpen(waiter.Pid, "anon_inode:[pidfd]") })
			rig.Must(t, os.Chtimes(db.Path, time.Now(), time.Now()))
			suite.AwaitQuiet(t, w.PID())
			// `wait` reads a row once a second, so it is never quite at rest.
			rig.Eventually(t, "a second in which wait does not spin", func() bool {
				before := rig.ContextSwitches(t, waiter.Pid)
				time.Sleep(time.Second)
				return rig.ContextSwitches(t, waiter.Pid)-before < 100
			})
			rig.Eventually(t, "the database to be closed", func() bool { return !suite.HasOpen(w.PID(), db.Path) && !suite.HasOpen(waiter.Pid, db.Path) })
			owner.Kill()
			suite.ExpectRow(t, w, "a")
			waiter.Wait().Exits(0)
			suite.AwaitQuiet(t, w.PID())
		})
	}
}
