package plain

import (
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

const earlierBoot = "00000000-0000-4000-8000-000000000001"

func TestScenario05ActiveStateFromBeforeAReboot(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := suite.Put(t, cli.Path(".git/entire-sessions/s.json"), suite.EntireState("active", rig.DeadOwner(t), suite.Hostname(t), earlierBoot))
	suite.WantStory(t, cli.Watch().Stop(), path, "lease-stale rebooted")
	suite.WantKept(t, path)
}

func TestScenario13PIDAndTicksRecurOnTheNextBoot(t *testing.T) {
	t.Parallel()
	cli, twin := rig.NewCLI(t), rig.StartOwner(t)
	suite.Configure(t, cli, suite.ClaimFormat+suite.Source("claim", "~/run"))
	withBoot := suite.Put(t, cli.Path("run/a.json"), suite.EntireState("", twin.Identity, suite.Hostname(t), earlierBoot))
	without := suite.Put(t, cli.Path("run/b.json"), suite.EntireState("", twin.Identity, suite.Hostname(t), ""))
	suite.Backdate(t, cli.Path("run"), 24*time.Hour)
	suite.WantReclaimed(t, cli.Sweep().Exits(0).Events(), withBoot, "lease-reclaimed rebooted")
	suite.WantRow(t, cli, without, "alive")
}

func TestDeclaredFlockGuard(t *testing.T) {
	t.Parallel()
	suite.WantKept(t, wantGuardRespected(t, `{ kind = "flock", name = "{name}.guard" }`, func(path string) func() {
		file, err := os.Create(path)
		rig.Must(t, err)
		rig.Must(t, unix.Flock(int(file.Fd()), unix.LOCK_EX))
		return func() { rig.Must(t, file.Close()) }
	}))
}
