package programs

import (
	"fmt"
	"os/user"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestExplainAdvisesNoKillOfAHealthyHolder(t *testing.T) {
	t.Parallel()
	rig.Need(t, "flock")
	const stay = `echo up; exec cat <&8`
	for name, script := range map[string]string{
		"job.lock":   `exec 8<&0; "$0" hold job.lock -- sh -c '` + stay + `' &`,
		"daemon.pid": `exec 8<&0 9>daemon.pid; flock 9; setsid sh -c 'sh -c "echo \$\$ >&9; ` + stay + `" &'`,
		"mylock":     `exec 8<&0; setsid flock mylock sh -c '` + stay + `' &`,
	} {
		cli := rig.NewCLI(t)
		job := suite.ShellOf(cli).Start(script, rig.Binary(t))
		job.Line()
		job.Wait()
		suite.WantNextCommand(t, cli, "wait", cli.Path(name))
		job.CloseStdin()
		cli.Run(suite.Judged(cli, "wait", cli.Path(name))...).Exits(0)
	}
}

func TestScenario40AnOrphanKeepsTheLock(t *testing.T) {
	t.Parallel()
	rig.Need(t, "flock")
	cli := rig.NewCLI(t)
	path := cli.Path("dev.pid")
	const secret = "--key=hunter2\x1b[2J"
	launch := suite.ShellOf(cli).Command(`exec 9>dev.pid; flock 9; echo $$ >&9; sh -c 'trap "" HUP; echo child $$; read line <&8' "$0" 8<>fifo & wait`, secret)
	rig.Must(t, unix.Mkfifo(cli.Path("fifo"), 0o600))
	term := suite.StartOnTerminal(t, launch)
	child := term.PidAfter("child")
	suite.WantNextCommand(t, cli, "wait", path)
	rig.Must(t, launch.Process.Kill())
	term.Wait()

	me, err := user.Current()
	rig.Must(t, err)
	suite.WantText(t, cli.Explain(path).Exits(0).Stdout, "lock-held", fmt.Sprintf("pid %d, which the record does not name; it holds the kernel lock", child.Pid),
		`--key=hunter2\x1b[2J`, "user "+me.Username, "age ", "its parent is gone")
	if got, want := suite.NextCommand(cli, path), fmt.Sprint("kill ", child.Pid); got != want {
		t.Errorf("explain ends with %q, want %q", got, want)
	}
	refused, swept := suite.Free(cli, "--yes", path).Exits(1), cli.Sweep(path).Exits(0)
	suite.WantText(t, refused.Stderr, fmt.Sprint("pid ", child.Pid), "kernel lock")
	if strings.Contains(refused.Stdout+refused.Stderr+swept.Stdout, "hunter2") {
		t.Error("a command line went into an event or a log")
	}
	rig.Must(t, child.Kill()) // It fails if the child has been ended.
	cli.Run(suite.Judged(cli, "wait", path)...).Exits(0)
	suite.WantFreedByUser(t, suite.Free(cli, path), path, "pidfile")
}

func TestExplainsCommandIsSafeToPaste(t *testing.T) {
	t.Parallel()
	rig.Need(t, "bash")
	for _, name := range []string{"a b", "it's $(touch hit)", "a\x1b[2J\n'\xff"} {
		cli := rig.NewCLI(t)
		path := suite.Put(t, cli.Path(name+"/app.pid"), suite.PIDLine(rig.DeadOwner(t)))
		command := suite.NextCommand(cli, path)
		bash := *cli
		bash.Program = []string{"bash", "-c", `leasereap() { "$0" "$@"; }; ` + command}
		bash.Run(rig.Binary(t)).Exits(0)
		if rig.Exists(path) || rig.Exists(cli.Path("hit")) || strings.Contains(command, "\x1b") {
			t.Errorf("%q did not just free %q", command, path)
		}
	}
}
