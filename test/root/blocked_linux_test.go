package root

import (
	"fmt"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// A shell that is killed after its command goes on to the next, so the order matters.
func TestExplainListsTheOldestHolderFirst(t *testing.T) {
	t.Parallel()
	rig.Need(t, "flock")
	// A pid namespace of its own, where pids rise with age. Several start in one clock tick.
	out := suite.ShellOf(suite.Contained(t)).Run(`mkfifo fifo; exec 8<>fifo 7>&1
		sh -c 'exec 9>dev.pid; flock 9; echo $$ >&9; for i in 1 2 3 4 5 6 7 8 9; do cat <&8 >&7 & printf " $!"; done' >pids
		echo "kill$(cat pids)"; "$0" explain --pid-space shared dev.pid | tail -n 1`, rig.Binary(t)).Exits(0).Stdout
	if want, got, _ := strings.Cut(out, "\n"); strings.TrimSpace(got) != want {
		t.Errorf("explain ends with %q, want %q", got, want)
	}
}

func TestFreeRefusesAnOwnerlessLockThatIsHeld(t *testing.T) {
	t.Parallel()
	rig.Need(t, "flock")
	for name, script := range map[string]string{"file": "", "directory": "mkdir job.lock; "} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli := rig.NewCLI(t)
			path, job := cli.Path("job.lock"), suite.ShellOf(cli).Start(script+"exec flock job.lock sh -c 'echo up; exec cat'")
			job.Line()
			suite.WantText(t, suite.Free(cli, "--yes", path).Exits(1).Stderr, fmt.Sprintf("pid %d (flock) holds a kernel lock", job.Pid))
			cli.Run(suite.Judged(cli, "wait", "--timeout", "50ms", path)...).Exits(1)
			// From a container the holder cannot be seen, but its lock can.
			suite.WantText(t, suite.Contained(t).Run("free", "--yes", path).Exits(1).Stderr, map[string]string{"file": "locked", "directory": "another process holds"}[name])
			job.End().Exits(0)
			suite.WantKept(t, path)
		})
	}
}

func TestExplainNamesAHoldersContainer(t *testing.T) {
	t.Parallel()
	cli, _, path := suite.NewLeasePath(t)
	job := suite.Contained(t).Start(suite.Holding(path, "say=up", "stay")...)
	job.Line()
	suite.WantText(t, cli.Explain(path).Exits(0).Stdout, fmt.Sprint("pid ", job.Pid), "in a container")
}
