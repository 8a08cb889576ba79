package plain

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// From here, the pid of a server in a VM is one that nothing has, or a stranger's.
func TestServerThatSharesAProjectFromOutOfSightKeepsItsPIDFile(t *testing.T) {
	t.Parallel()
	cli, idle := rig.NewCLI(t), rig.StartOwner(t)
	w := cli.Watch()
	path := suite.Put(t, cli.Path("tmp/pids/server.pid"), suite.PIDLine(rig.DeadOwner(t)))
	w.Expect(rig.Stale, path)

	// Now its pid is also that of a process here, which cannot have written the file.
	time.Sleep(suite.IdleTime)
	suite.Put(t, path, suite.PIDLine(idle.Identity))
	w.Stop()
	w = cli.Watch()
	suite.WantRow(t, cli, path, "alive")
	idle.Kill()
	w.Expect(rig.Stale, path)
	suite.WantKept(t, path)
}

func TestClaudeSessionOfAnotherMachineStays(t *testing.T) {
	t.Parallel()
	cli, live := rig.NewCLI(t), rig.StartOwner(t)
	namespace, err := os.Readlink("/proc/self/ns/pid")
	rig.Must(t, err)
	ourID, _ := os.ReadFile("/etc/machine-id")
	session := func(owner rig.Identity, domain string) string {
		return suite.Put(t, cli.Path(fmt.Sprint(".claude/sessions/", owner.PID, ".json")),
			fmt.Sprintf(`{"pid":%d,"procStart":%q,"pidDomain":%q}`, owner.PID, suite.NativeStart(owner), domain))
	}
	other := "linux:0123456789abcdef0123456789abcdef:" + namespace
	others := []string{session(rig.DeadOwner(t), other), session(live.Identity, other), session(rig.DeadOwner(t), "darwin")}
	if len(ourID) > 0 {
		others = append(others, session(rig.DeadOwner(t), "linux::"+namespace))
	}
	ours := session(rig.DeadOwner(t), "linux:"+strings.TrimSpace(string(ourID))+":"+namespace)
	events := cli.Sweep("--pid-space", "shared").Exits(0).Events()
	suite.WantReclaimed(t, events, ours, suite.ReclaimedMissing)
	for _, path := range others {
		suite.WantStory(t, events, path, "lease-unknown other-host")
	}
}
