package plain

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestWrappersEndByTheirCommandsSignal(t *testing.T) {
	t.Parallel()
	eachWrapper(t, func(t *testing.T, cli *rig.CLI, line []string) {
		for _, sig := range slices.DeleteFunc(suite.Catchable(), func(sig syscall.Signal) bool { return sig > 35 && sig < 64 }) {
			job := cli.Start(append(line, "--", "sh", "-c", "ulimit -c 0; echo up; exec cat")...)
			job.Line()
			rig.Must(t, job.Signal(sig))
			if r := job.Wait().EndsBy(sig); strings.Contains(r.Stderr, "goroutine") {
				t.Errorf("%v printed a dump", sig)
			}
		}
		cli.Run(append(line, "--", "sh", "-c", "kill -KILL $$")...).EndsBy(unix.SIGKILL)
	})
}

func TestCtrlBackslashEndsAWaiterQuietly(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	suite.StartHolder(t, cli, path)
	term := suite.StartOnTerminal(t, cli.Command(suite.Awaiting(path)...))
	rig.Eventually(t, "the paused child to catch signals", func() bool {
		drafts, _ := filepath.Glob(filepath.Join(dir.Path, ".leasereap-draft-*", "owner.json"))
		return len(drafts) > 0
	})
	time.Sleep(200 * time.Millisecond) // The paused child has no sign that it has started.
	term.Press(suite.CtrlBackslash)
	status := term.Wait()
	<-term.Closed
	if status.Signal() != unix.SIGQUIT || strings.Contains(term.Text(), "goroutine") {
		t.Errorf("the wait status is %#x", status)
	}
	if names := dir.Names(); len(names) != 1 {
		t.Errorf("the folder holds %q", names)
	}
}

func TestCtrlBackslashEndsOtherCommandsQuietly(t *testing.T) {
	t.Parallel()
	term := onTerminal(t, rig.NewCLI(t), "watch")
	term.Await("watch")
	term.Press(suite.CtrlBackslash)
	status := term.Wait()
	<-term.Closed
	if status.Signal() != unix.SIGQUIT || strings.Contains(term.Text(), "goroutine") {
		t.Errorf("the wait status is %#x", status)
	}
}

func TestHoldOutlivesItsLockHolder(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	job := cli.Start("hold", path, "--", "sh", "-c", "echo $PPID; cat; exit 7")
	lockHolder, err := strconv.Atoi(job.Line())
	rig.Must(t, err)
	rig.Must(t, unix.Kill(lockHolder, unix.SIGKILL))
	cli.Run(suite.Holding(path)...).Exits(suite.ExitBusy)
	job.End().Exits(7)
	dir.HoldsOnly()
}

func TestALeftLeaseKeepsNoPipeOpen(t *testing.T) {
	t.Parallel()
	cli, _, path := suite.NewLeasePath(t)
	out, _ := cli.Command("hold", path, "--", "sh", "-c", "sleep 600 >&- 2>&- & echo $!; kill $$").CombinedOutput()
	worker, err := strconv.Atoi(strings.TrimSpace(string(out)))
	rig.Must(t, err)
	cli.Run(suite.Holding(path)...).Exits(suite.ExitBusy)
	rig.Must(t, unix.Kill(worker, unix.SIGKILL))
	cli.Run(suite.Awaiting(path)...).Exits(0)
}
