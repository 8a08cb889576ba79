package plain

import (
	"fmt"
	"os"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestAcquireAndReleaseForAPid(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	first, second := rig.StartOwner(t), rig.StartOwner(t)
	as := func(o *rig.Owner, verb string) rig.Result { return cli.Run(verb, path, "--pid", fmt.Sprint(o.PID)) }
	suite.WantOutput(t, as(first, "acquire").Exits(0), "", "")
	suite.WantClaim(t, path, first.PID)

	untouched := rig.Untouched(t, path)
	as(first, "acquire").Exits(0)
	for _, r := range []rig.Result{as(second, "acquire"), as(second, "release"), cli.Run("release", path), cli.Run(suite.Holding(path)...)} {
		suite.WantText(t, r.Exits(suite.ExitBusy).Stderr, fmt.Sprint("pid ", first.PID))
	}
	untouched()

	suite.WantOutput(t, as(first, "release").Exits(0), "", "")
	dir.HoldsOnly()
	as(first, "release").Exits(0)

	as(first, "acquire").Exits(0)
	first.Kill()
	as(second, "acquire").Exits(0)
	suite.WantClaim(t, path, second.PID)
	second.Kill()
	cli.Run("release", path).Exits(0)
	as(second, "acquire").Exits(1)
	cli.Run("acquire", path, "--pid", "0").Exits(2)
	dir.HoldsOnly()
}

func TestReleaseLeavesARunningHold(t *testing.T) {
	t.Parallel()
	cli, _, path := suite.NewLeasePath(t)
	h := suite.StartHolder(t, cli, path)
	cli.Run("release", path, "--pid", fmt.Sprint(h.Pid)).Exits(suite.ExitBusy)
	cli.Run("acquire", path, "--pid", fmt.Sprint(h.Pid)).Exits(suite.ExitBusy)
	suite.WantOutput(t, h.End().Exits(0), fmt.Sprintln(h.Command.Pid), "")
}

func TestAcquireClaimsForItsParent(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	agent := suite.StartAgent(t, cli, rig.Binary(t), "acquire", path)
	suite.WantClaim(t, path, agent.Pid)
	agent.Kill()
	cli.Run("acquire", path).Exits(0)
	suite.WantClaim(t, path, os.Getpid())
	cli.Run("release", path).Exits(0)
	dir.HoldsOnly()
}
