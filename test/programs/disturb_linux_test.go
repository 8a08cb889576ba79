package programs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// tracedCalls runs leasereap under strace, and returns its calls of fcntl and flock. Only those
// stop it, or a pass over other tests' descriptors would take so long that it counts as a hang.
func tracedCalls(t *testing.T, cli *rig.CLI, args ...string) (stdout, calls string) {
	t.Helper()
	rig.Need(t, "strace")
	traced, log := *cli, filepath.Join(rig.TempDir(t), "calls")
	traced.Program = []string{"strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=fcntl,flock", "-o", log, rig.Binary(t)}
	stdout = traced.Run(suite.Judged(cli, args[0], args[1:]...)...).Stdout
	text, err := os.ReadFile(log)
	rig.Must(t, err)
	return stdout, string(text)
}

func wantNoLeaseOrLock(t *testing.T, calls string) {
	t.Helper()
	if taken := regexp.MustCompile(`.*(F_SETLEASE|flock\(|F_SETLK).*`).FindString(calls); taken != "" {
		t.Errorf("it called %s", taken)
	}
}

func TestCommandsThatRemoveNothingTakeNoLeaseAndNoLock(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
	suite.Configure(t, cli, suite.Source("pidfile", "~/run", "action = 'report'"))
	stale, open := suite.Put(t, cli.Path("run/stale.pid"), suite.PIDLine(dead)), suite.Put(t, cli.Path("run/open.pid"), suite.PIDLine(dead))
	file, err := os.Open(open)
	rig.Must(t, err)
	defer file.Close()
	for _, c := range []struct{ args, want []string }{
		{[]string{"status"}, []string{"owner-missing", "lock-held"}},
		{[]string{"sweep"}, []string{"owner-missing", "lock-held"}},
		{[]string{"sweep", "--dry-run", "pidfile=~/run"}, []string{"owner-missing", "lock-held"}},
		{[]string{"scan", cli.Home}, []string{"owner-missing", "lock-held"}},
		{[]string{"check", stale}, []string{"owner-missing"}},
		{[]string{"explain", open}, []string{"lock-held"}},
		{[]string{"wait", stale}, nil},
	} {
		stdout, calls := tracedCalls(t, cli, c.args...)
		suite.WantText(t, stdout, c.want...)
		wantNoLeaseOrLock(t, calls)
	}
}

func TestProgramThatOpensWithoutBlockingGetsNoFileLease(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := suite.Put(t, cli.Path(fmt.Sprintf(".openclaw/tmp/openclaw-%d/gateway.state.lock", os.Getuid())), fmt.Sprintf(`{"pid":%d}`, rig.DeadOwner(t).PID))
	file, err := os.Open(path)
	rig.Must(t, err)
	stdout, calls := tracedCalls(t, cli, "sweep")
	suite.WantStory(t, rig.ParseEvents(t, stdout), path, "lease-unknown lock-held")
	wantNoLeaseOrLock(t, calls)
	rig.Must(t, file.Close())
	stdout, calls = tracedCalls(t, cli, "sweep")
	suite.WantReclaimed(t, rig.ParseEvents(t, stdout), path, suite.ReclaimedMissing)
	wantNoLeaseOrLock(t, calls)
}
