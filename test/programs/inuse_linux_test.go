package programs

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestStandbyKeepsTheFileThatItWaitsFor(t *testing.T) {
	t.Parallel()
	rig.Need(t, "sh", "flock")
	const script = `exec 9<>"$1"; echo opened; flock 9; printf '%10d\n' $$ >&9; echo locked; exec cat`
	for name, line := range map[string]func(path string) []string{
		"flock": func(path string) []string { return suite.HelperCommand("flock="+path, "stay") },
		"fcntl": func(path string) []string { return suite.HelperCommand("fcntl="+path, "stay") },
		"shell": func(path string) []string { return []string{"sh", "-c", script, "sh", path} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli := rig.NewCLI(t)
			suite.Configure(t, cli, suite.Source("pidfile", "~", `grace = "0s"`))
			path, w := cli.Path("app.pid"), cli.Watch()
			start := func() *rig.Job {
				argv := line(path)
				job := rig.StartJob(t, exec.Command(argv[0], argv[1:]...))
				job.Line()
				return job
			}
			active := start()
			active.Line()
			for round := range 40 {
				standby := start()
				active.Kill()
				standby.Line()
				if text, err := os.ReadFile(path); string(text) != fmt.Sprintf("%10d\n", standby.Pid) {
					t.Fatalf("after failover %d to pid %d, the file has %q, %v", round, standby.Pid, text, err)
				}
				active = standby
			}
			active.Kill()
			w.Expect(rig.Reclaimed, path)
			if n := w.Stop().Count(rig.Reclaimed, path); n != 1 {
				t.Errorf("reclaimed %d times, want once", n)
			}
		})
	}
}

func TestOurProbesTakeNoLock(t *testing.T) {
	t.Parallel()
	rig.Need(t, "strace")
	cli, dead := rig.NewCLI(t), suite.PIDLine(rig.DeadOwner(t))
	paths := []string{suite.Put(t, cli.Path("run/app.pid"), dead), suite.Put(t, cli.Path(".hermes/gateway.pid"), dead)}
	suite.Put(t, cli.Path(".hermes/gateway.lock"), "")
	cli.Program = []string{"strace", "-f", "-qq", "-e", "trace=flock", "-e", "signal=none", "-o", cli.Path("trace"), "-A", rig.Binary(t)}
	cli.Status("pidfile=~/run", "hermes").Exits(0)
	events := cli.Sweep("pidfile=~/run", "hermes").Exits(0).Events()
	for _, path := range paths {
		suite.WantReclaimed(t, events, path, suite.ReclaimedMissing)
	}
	// strace also writes a line for a thread that the program's exit ends in some other call.
	if calls, err := os.ReadFile(cli.Path("trace")); err != nil || strings.Contains(string(calls), "flock") {
		t.Errorf("these could make a program's flock -n fail: %s%v", calls, err)
	}
}
