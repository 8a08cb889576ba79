package programs

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestSocket28StaysWhileAForkShutsDown(t *testing.T) {
	t.Parallel()
	cli := suite.CLIOn(t, "pidfd")
	w, path := cli.Watch(), cli.Path("a.sock")
	rig.Need(t, "perl")
	cmd := exec.Command("perl", "-MIO::Socket::UNIX", "-e", `$| = 1; $s = IO::Socket::UNIX->new(Local => shift, Listen => 1);
		<STDIN>; close $s; if (fork) { select(undef, undef, undef, 0.1); exit } print "$$\n"; <STDIN>`, path)
	parent := rig.StartJob(t, cmd)
	suite.AwaitPinned(t, w, parent.Pid)
	parent.Send("\n")
	fork, err := strconv.Atoi(parent.Line())
	rig.Must(t, err)
	suite.AwaitPinned(t, w, fork)
	suite.WantKept(t, path)
	parent.CloseStdin()
	w.Expect(rig.Reclaimed, path)
}
