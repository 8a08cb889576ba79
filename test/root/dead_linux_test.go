package root

import (
	"fmt"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestPIDReused(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T, *rig.CLI, rig.Folder){
		"by a process":   reusedByAProcess,
		"while we watch": suite.ReusedWhileWatched,
	} {
		t.Run(name, func(t *testing.T) { withChosenPIDs(t, test) })
	}
}

func TestScenario01PIDGoesToAHiddenApp(t *testing.T)      { withChosenPIDs(t, suite.ReusedByAHiddenApp) }
func TestScenario08StrangerIsClearlyYounger(t *testing.T) { withChosenPIDs(t, reusedWithNoFingerprint) }
func TestScenario14PIDIsNowAThread(t *testing.T)          { withChosenPIDs(t, reusedByAThread) }

func withChosenPIDs(t *testing.T, test func(*testing.T, *rig.CLI, rig.Folder)) {
	t.Parallel()
	rig.EachPlainBackend(t, func(t *testing.T, backend string) {
		rig.Isolate(t, func() { test(t, suite.CLIOn(t, backend), rig.NewFolder(t)) })
	})
}

func reusedByAProcess(t *testing.T, cli *rig.CLI, dir rig.Folder) {
	owner := rig.StartOwnerAt(t, suite.ReusedPID, rig.Sandbox{})
	lease := dir.Take("session", owner.Identity)
	owner.Kill()
	suite.WantReuseSeen(t, cli, dir, lease, rig.StartOwnerAt(t, suite.ReusedPID, rig.Sandbox{}))
}

func reusedByAThread(t *testing.T, cli *rig.CLI, dir rig.Folder) {
	owner := rig.StartOwnerAt(t, suite.ReusedPID, rig.Sandbox{})
	owner.Kill()
	stranger := rig.StartOwnerAt(t, suite.ReusedPID-1, rig.Sandbox{})
	if !rig.Exists(fmt.Sprintf("/proc/%d/task/%d", stranger.PID, suite.ReusedPID)) {
		t.Fatal("the stranger's second thread did not get the pid")
	}
	// Written last and with no fingerprint, so that being a thread is the only evidence.
	suite.WantReuseSeen(t, cli, dir, dir.Take("session", suite.PIDOnly(owner.Identity)), stranger)
}

func reusedWithNoFingerprint(t *testing.T, cli *rig.CLI, dir rig.Folder) {
	owner := rig.StartOwnerAt(t, suite.ReusedPID, rig.Sandbox{})
	written := time.Now().Add(-10 * time.Minute) // In place of waiting out the clock margin.
	lease := dir.Publish("session", rig.Record(suite.PIDOnly(owner.Identity), written))
	lease.Backdate(written)
	owner.Kill()
	suite.WantReuseSeen(t, cli, dir, lease, rig.StartOwnerAt(t, suite.ReusedPID, rig.Sandbox{}))
}
