package root

import (
	"slices"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestAcquireDoesNotGuessAnOwner(t *testing.T) {
	t.Parallel()
	rig.Need(t, "sh")
	_, dir, path := suite.NewLeasePath(t)
	cli := suite.Contained(t)
	suite.WantText(t, cli.Run("acquire", path).Exits(1).Stderr, "no ancestor", "--pid")
	cli.Program = slices.Concat(suite.InShell, []string{rig.Binary(t)})
	suite.WantText(t, cli.Run("acquire", path).Exits(1).Stderr, "no ancestor", "--pid")
	dir.HoldsOnly()
}

func TestAClaimIsUnknownFromAnotherNamespace(t *testing.T) {
	t.Parallel()
	cli, _, path := suite.NewLeasePath(t)
	cli.Run("acquire", path).Exits(0)
	defer rig.Untouched(t, path)()
	inside := suite.Contained(t)
	suite.WantText(t, inside.Run("check", path).Exits(3).Stdout, "other-namespace")
	inside.Run(suite.Holding(path)...).Exits(suite.ExitBusy)
	inside.Run("release", path).Exits(suite.ExitBusy)
}
