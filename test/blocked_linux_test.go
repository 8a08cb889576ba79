package test

import (
	"fmt"
	"os"
	"os/user"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// shellOf runs scripts in the CLI's scratch environment.
func shellOf(cli *rig.CLI) *rig.CLI {
	shell := *cli
	shell.Program = []string{"/bin/sh", "-c"}
	return &shell
}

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
		job := shellOf(cli).Start(script, rig.Binary(t))
		job.Line()
		job.Wait()
		wantNextCommand(t, cli, "wait", home(cli, name))
		job.CloseStdin()
		cli.Run(judged(cli, "wait", home(cli, name))...).Exits(0)
	}
}

func TestScenario40AnOrphanKeepsTheLock(t *testing.T) {
	t.Parallel()
	rig.Need(t, "flock")
	cli := rig.NewCLI(t)
	path := home(cli, "dev.pid")
	const secret = "--key=hunter2\x1b[2J"
	launch := shellOf(cli).Command(`exec 9>dev.pid; flock 9; echo $$ >&9; sh -c 'trap "" HUP; echo child $$; read line <&8' "$0" 8<>fifo & wait`, secret)
	rig.Must(t, unix.Mkfifo(home(cli, "fifo"), 0o600))
	term := startOnTerminal(t, launch)
	child := term.pidAfter("child")
	wantNextCommand(t, cli, "wait", path)
	rig.Must(t, launch.Process.Kill())
	term.wait()

	me, err := user.Current()
	rig.Must(t, err)
	wantText(t, cli.Explain(path).Exits(0).Stdout, "lock-held", fmt.Sprintf("pid %d, which the record does not name; it holds the kernel lock", child.Pid),
		`--key=hunter2\x1b[2J`, "user "+me.Username, "age ", "its parent is gone")
	if got, want := nextCommand(cli, path), fmt.Sprint("kill ", child.Pid); got != want {
		t.Errorf("explain ends with %q, want %q", got, want)
	}
	refused, swept := free(cli, "--yes", path).Exits(1), cli.Sweep(path).Exits(0)
	wantText(t, refused.Stderr, fmt.Sprint("pid ", child.Pid), "kernel lock")
	if strings.Contains(refused.Stdout+refused.Stderr+swept.Stdout, "hunter2") {
		t.Error("a command line went into an event or a log")
	}
	rig.Must(t, child.Kill()) // It fails if the child has been ended.
	cli.Run(judged(cli, "wait", path)...).Exits(0)
	wantFreedByUser(t, free(cli, path), path, "pidfile")
}

// A shell that is killed after its command goes on to the next, so the order matters.
func TestExplainListsTheOldestHolderFirst(t *testing.T) {
	t.Parallel()
	rig.Need(t, "flock")
	// A pid namespace of its own, where pids rise with age. Several start in one clock tick.
	out := shellOf(contained(t)).Run(`mkfifo fifo; exec 8<>fifo
		sh -c 'exec 9>dev.pid; flock 9; echo $$ >&9; for i in 1 2 3 4 5 6 7 8 9; do cat <&8 >/dev/null & printf " $!"; done' >pids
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
			path, job := home(cli, "job.lock"), shellOf(cli).Start(script+"exec flock job.lock sh -c 'echo up; exec cat'")
			job.Line()
			wantText(t, free(cli, "--yes", path).Exits(1).Stderr, fmt.Sprintf("pid %d (flock) holds a kernel lock", job.Pid))
			cli.Run(judged(cli, "wait", "--timeout", "50ms", path)...).Exits(1)
			// From a container the holder cannot be seen, but its lock can.
			wantText(t, contained(t).Run("free", "--yes", path).Exits(1).Stderr, map[string]string{"file": "locked", "directory": "another process holds"}[name])
			job.End().Exits(0)
			wantKept(t, path)
		})
	}
}

func TestFreeWaitsForAnotherLeasereapToCloseTheRecord(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path, other := home(cli, "job.lock"), put(t, home(cli, "other.lock"), "")
	rig.Must(t, os.Mkdir(path, 0o700))
	backdate(t, path, time.Hour)
	reader := shellOf(cli).Start(`exec "$0" wait "$1" 7<job.lock`, rig.Binary(t), other)
	rig.Eventually(t, "the reader to start", func() bool { return reader.Stderr() != "" })
	wantText(t, free(cli, "--yes", path).Exits(1).Stderr, fmt.Sprintf("pid %d (leasereap) has it open", reader.Pid))

	freeing := cli.Start(judged(cli, "free", "--yes", path)...)
	time.Sleep(100 * time.Millisecond) // for its first look
	reader.Kill()
	wantFreedByUser(t, freeing.Wait(), path, "ownerless")
}

func TestExplainNamesAHoldersContainer(t *testing.T) {
	t.Parallel()
	cli, _, path := newLeasePath(t)
	job := contained(t).Start(holding(path, "say=up", "stay")...)
	job.Line()
	wantText(t, cli.Explain(path).Exits(0).Stdout, fmt.Sprint("pid ", job.Pid), "in a container")
}

func TestFreeAsksOnATerminal(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := backdate(t, put(t, home(cli, "job.lock"), ""), time.Minute)
	answer := func(keys string, meanwhile func()) terminal {
		term := onTerminal(t, cli, "free", path)
		term.await("names no owner")
		term.await("[y/N]")
		meanwhile()
		term.press(keys)
		return term
	}
	var opened *os.File
	for _, c := range []struct {
		keys, why string
		meanwhile func()
	}{
		{"\n", "not yes", func() {}},
		{"y\n", "has changed", func() { backdate(t, path, time.Hour) }},
		{"y\n", "has it open", func() { opened, _ = os.Open(path) }},
	} {
		term := answer(c.keys, c.meanwhile)
		term.await(c.why)
		if term.wait().ExitStatus() != 1 || !rig.Exists(path) {
			t.Fatalf("after %q, want a refusal", c.keys)
		}
	}
	rig.Must(t, opened.Close())
	wantText(t, answer("y\n", func() {}).end(), "reclaimed job.lock")
	if rig.Exists(path) {
		t.Error("it is still there")
	}
}

func TestExplainsCommandIsSafeToPaste(t *testing.T) {
	t.Parallel()
	rig.Need(t, "bash")
	for _, name := range []string{"a b", "it's $(touch hit)", "a\x1b[2J\n'\xff"} {
		cli := rig.NewCLI(t)
		path := put(t, home(cli, name+"/app.pid"), pidLine(rig.DeadOwner(t)))
		command := nextCommand(cli, path)
		bash := *cli
		bash.Program = []string{"bash", "-c", `leasereap() { "$0" "$@"; }; ` + command}
		bash.Run(rig.Binary(t)).Exits(0)
		if rig.Exists(path) || rig.Exists(home(cli, "hit")) || strings.Contains(command, "\x1b") {
			t.Errorf("%q did not just free %q", command, path)
		}
	}
}
