package root

import (
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestRunAsPidOnePassesOnEverySignal(t *testing.T) {
	t.Parallel()
	signals := append(suite.Catchable(), unix.SIGWINCH, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGCONT)
	script := `for n; do trap "echo $n" $n; done; echo up; while :; do sleep 600 & wait; kill -9 $!; done`
	line := []string{"run", rig.NewFolder(t).Path, "--", "sh", "-c", script, "sh"}
	for _, sig := range signals {
		line = append(line, strconv.Itoa(int(sig)))
	}
	job := suite.Contained(t).Start(line...)
	job.Line()
	for _, sig := range signals {
		rig.Must(t, job.Signal(sig))
		if got := job.Line(); got != strconv.Itoa(int(sig)) {
			t.Errorf("sent %d, and the command got %s", sig, got)
		}
	}
}
