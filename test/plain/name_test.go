package plain

import (
	"fmt"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestANamedLeaseWithALabel(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	const label, shown = "nightly\x1b[2J backup", `nightly\x1b[2J backup`
	path, watch := cli.Path("xdg_state_home/leasereap/leases/backup"), cli.Watch()
	cli.Run("acquire", "--name", "backup", "--label", label, "--pid", fmt.Sprint(owner.PID)).Exits(0)

	suite.WantText(t, cli.Run(suite.Around([]string{"hold", "--name", "backup"})...).Exits(suite.ExitBusy).Stderr, shown, fmt.Sprint("pid ", owner.PID), "leasereap wait "+path)
	suite.WantText(t, cli.Status().Exits(0).Stdout, "LABEL", shown, path)
	suite.WantText(t, cli.Run("check", "--json", "--name", "backup").Exits(0).Stdout, `"label":"nightly\u001b[2J backup"`, `"verdict":"alive"`)

	owner.Kill()
	rig.Eventually(t, "the event", func() bool { return len(watch.Events().Matching(rig.Reclaimed, path)) == 1 })
	if got := watch.Events().Matching(rig.Reclaimed, path)[0].Lease.Fields["label"]; got != label {
		t.Errorf("the event's label is %q", got)
	}
	cli.Run("check", "--name", "backup").Exits(4)
	cli.Run("release", "--name", "backup").Exits(0)
}
