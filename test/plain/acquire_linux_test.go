package plain

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestAcquireDoesNotClaimForASystemService(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	cli.Program = suite.HelperCommand("spawn", rig.Binary(t))
	cli.Program[0] = suite.PutLink(t, cli.Path("sshd"), cli.Program[0])
	r := cli.Start("acquire", path).End()
	suite.WantText(t, r.Stderr, "no ancestor", "--pid")
	if r.Stdout != "1\n" {
		t.Errorf("the exit code is %q", r.Stdout)
	}
	dir.HoldsOnly()
}
