package programs

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// wrapper is a program that runs a command.
type wrapper struct {
	name, lock string
	line       []string // up to the command
	cli        *rig.CLI
}

// besideFlock runs test on flock and on these commands of ours.
func besideFlock(t *testing.T, verbs string, test func(*testing.T, wrapper)) {
	t.Helper()
	t.Parallel()
	for _, name := range strings.Fields("flock " + verbs) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Need(t, "flock", "bash")
			cli, dir, path := suite.NewLeasePath(t)
			test(t, wrapper{name, path, map[string][]string{
				"flock": {"flock", "-n", "-E", fmt.Sprint(suite.ExitBusy), path},
				"hold":  {rig.Binary(t), "hold", path, "--"},
				"run":   {rig.Binary(t), "run", dir.Path, "--"},
			}[name], cli})
		})
	}
}

// inScript is bash running a script, in which "$@" is the wrapper with its command.
func (w wrapper) inScript(script string, command ...string) *exec.Cmd {
	bash := *w.cli
	bash.Program = []string{"bash", "-c", script, "bash"}
	return bash.Command(slices.Concat(w.line, command)...)
}

func (w wrapper) around(command ...string) *exec.Cmd { return w.inScript(`exec "$@"`, command...) }

func (w wrapper) admitsAnother() bool { return w.around("true").Run() == nil }

// The worker ignores SIGHUP, which the end of the pty's session sends.
const workerScript = `trap "" HUP; echo worker $$; exec sleep 600`

func TestLeaseLastsAsLongAsAKilledCommandsWorker(t *testing.T) {
	t.Parallel()
	const shell = `echo shell $$; sh -c "$0"; true`
	// As a launcher does, this starts its worker in a new session, with no descriptor.
	const launcher = `echo shell $$; for fd in $(seq 3 30); do eval "exec $fd>&-"; done; setsid sh -c 'sh -c "$0" &' "$0"; read`
	killShell := func(term suite.Terminal) error { return term.PidAfter("shell").Kill() }
	for name, c := range map[string]struct {
		script string
		end    func(suite.Terminal) error
	}{
		"TERM to the wrapper":  {shell, func(term suite.Terminal) error { return term.Cmd.Process.Signal(unix.SIGTERM) }},
		"TERM that is trapped": {`trap "exit 1" TERM; sh -c "$0" & wait`, func(term suite.Terminal) error { return term.Cmd.Process.Signal(unix.SIGTERM) }},
		"KILL to the shell":    {shell, killShell},
		"KILL to a launcher":   {launcher, killShell},
		"KILL to the group":    {launcher, func(term suite.Terminal) error { return unix.Kill(-term.Cmd.Process.Pid, unix.SIGKILL) }},
		"KILL to a subcommand": {`bash -c '` + shell + `' "$0"; exit`, killShell},
	} {
		t.Run(name, func(t *testing.T) {
			besideFlock(t, "hold", func(t *testing.T, w wrapper) {
				term := suite.StartOnTerminal(t, w.around("bash", "-c", c.script, workerScript))
				worker := term.PidAfter("worker")
				rig.Must(t, c.end(term))
				term.Wait()
				if w.name == "flock" && c.script == launcher { // Here hold does more.
					rig.Eventually(t, "flock to lose the worker", w.admitsAnother)
					return
				}
				for range 5 {
					if w.admitsAnother() {
						t.Fatal("a second job got in beside the worker")
					}
				}
				if w.name == "hold" {
					wantRefusalToName(t, w, worker.Pid, term.Cmd.Process.Pid)
				}
				rig.Must(t, worker.Kill())
				rig.Eventually(t, "a second job to get in", w.admitsAnother)
			})
		})
	}
}

func wantRefusalToName(t *testing.T, w wrapper, live, dead int) {
	t.Helper()
	refusal := w.cli.Run("hold", w.lock, "--", "true").Exits(suite.ExitBusy).Stderr
	suite.WantText(t, refusal, fmt.Sprintf("pid %d (", live), "its parent is gone")
	if !regexp.MustCompile(fmt.Sprintf(`kill( \d+)* %d\n`, live)).MatchString(refusal) || strings.Contains(refusal, fmt.Sprintf("pid %d ", dead)) {
		t.Errorf("want the way out, and no word of the dead %d", dead)
	}
}

func TestCtrlCEndsTheScript(t *testing.T) {
	besideFlock(t, "hold run", func(t *testing.T, w wrapper) {
		term := suite.StartOnTerminal(t, w.inScript(`"$@"; echo NEXT`, "sh", "-c", "echo up; exec sleep 600"))
		term.Await("up\n")
		term.Press(suite.CtrlC)
		if status := term.Wait(); status.Signal() != unix.SIGINT {
			t.Errorf("the script's wait status is %#x", status)
		}
		<-term.Closed
		if strings.Contains(term.Text(), "NEXT") || w.name == "hold" && rig.Exists(w.lock) {
			t.Error("the script went on, or the lease stayed")
		}
	})
}

func TestSignalsToTheGroupComeOnce(t *testing.T) {
	besideFlock(t, "hold run", func(t *testing.T, w wrapper) {
		// The shell keeps the session, since the first signal ends flock itself.
		term := suite.StartOnTerminal(t, w.inScript(`stty noflsh; trap : INT QUIT TERM; "$@" < <(trap "" INT QUIT TERM; exec sleep 600); while :; do read; done`, suite.HelperCommand("trap", "say=up", "stay")...))
		group := -term.Cmd.Process.Pid
		t.Cleanup(func() { _ = unix.Kill(group, unix.SIGKILL) })
		term.Await("up\n")
		count := func(sig syscall.Signal) int { return strings.Count(term.Text(), sig.String()+"\n") }
		const rounds = 10
		for round := 1; round <= rounds; round++ {
			term.Press(suite.CtrlC)
			term.Press(suite.CtrlBackslash)
			rig.Must(t, unix.Kill(group, unix.SIGTERM))
			rig.Eventually(t, "the signals", func() bool { return min(count(unix.SIGINT), count(unix.SIGQUIT), count(unix.SIGTERM)) >= round })
			if w.name == "flock" {
				continue
			}
			// One for the wrapper alone is passed on, after any copy of the others. It has the
			// highest number, as Go takes pending signals in that order.
			rig.Must(t, unix.Kill(slices.Min(suite.ChildrenOf(term.Cmd.Process.Pid)), unix.SIGVTALRM))
			rig.Eventually(t, "the wrapper's own signal", func() bool { return count(unix.SIGVTALRM) >= round })
		}
		if got := []int{count(unix.SIGINT), count(unix.SIGQUIT), count(unix.SIGTERM)}; slices.Max(got) != rounds {
			t.Errorf("sent each signal %d times, and the command got %v", rounds, got)
		}
	})
}

func TestCtrlZStopsTheWholeJob(t *testing.T) {
	besideFlock(t, "hold run", func(t *testing.T, w wrapper) {
		term := suite.StartOnTerminal(t, w.inScript(`set -m; "$@"; echo "stopped $?"; fg; echo "ended $?"`, "sh", "-c", "echo up; read line; exit 7"))
		term.Await("up\n")
		term.Press(suite.CtrlZ)
		term.Await("stopped 148")
		term.Press("\n")
		term.Await("ended 7")
	})
}

func TestIgnoredSignalsStayIgnored(t *testing.T) {
	besideFlock(t, "hold run", func(t *testing.T, w wrapper) {
		text := suite.StartOnTerminal(t, w.inScript(`trap "" HUP INT TSTP TTIN TTOU; exec "$@"`, "grep", "SigIgn", "/proc/self/status")).End()
		var ignored uint64
		_, mask, _ := strings.Cut(text, "SigIgn:")
		_, err := fmt.Sscanf(mask, "%x", &ignored)
		// The test's own parent may have ignored more.
		if want := uint64(0x380003); err != nil || ignored&want != want {
			t.Errorf("the command says %q, want the bits %x", text, want)
		}
	})
}
