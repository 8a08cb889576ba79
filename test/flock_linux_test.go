package test

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// These tests run on a pty, and ask the same of flock(1) as of hold and run.

const ctrlC, ctrlZ, ctrlBackslash = "\x03", "\x1a", "\x1c"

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
			cli, dir, path := newLeasePath(t)
			test(t, wrapper{name, path, map[string][]string{
				"flock": {"flock", "-n", "-E", fmt.Sprint(exitBusy), path},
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

// pidAfter waits for the number that follows a word. That process is killed when the test ends.
func (term terminal) pidAfter(word string) *os.Process {
	term.t.Helper()
	var found []string
	rig.Eventually(term.t, word, func() bool {
		found = regexp.MustCompile(word + ` (\d+)\n`).FindStringSubmatch(term.text())
		return found != nil
	})
	pid, _ := strconv.Atoi(found[1])
	process, err := os.FindProcess(pid)
	rig.Must(term.t, err)
	term.t.Cleanup(func() { _ = process.Kill() })
	return process
}

// The worker ignores SIGHUP, which the end of the pty's session sends.
const workerScript = `trap "" HUP; echo worker $$; exec sleep 600`

func TestLeaseLastsAsLongAsAKilledCommandsWorker(t *testing.T) {
	t.Parallel()
	const shell = `echo shell $$; sh -c "$0"; true`
	// As a launcher does, this starts its worker in a new session, with no descriptor.
	const launcher = `echo shell $$; for fd in $(seq 3 30); do eval "exec $fd>&-"; done; setsid sh -c 'sh -c "$0" &' "$0"; read`
	killShell := func(term terminal) error { return term.pidAfter("shell").Kill() }
	for name, c := range map[string]struct {
		script string
		end    func(terminal) error
	}{
		"TERM to the wrapper":  {shell, func(term terminal) error { return term.cmd.Process.Signal(unix.SIGTERM) }},
		"TERM that is trapped": {`trap "exit 1" TERM; sh -c "$0" & wait`, func(term terminal) error { return term.cmd.Process.Signal(unix.SIGTERM) }},
		"KILL to the shell":    {shell, killShell},
		"KILL to a launcher":   {launcher, killShell},
		"KILL to the group":    {launcher, func(term terminal) error { return unix.Kill(-term.cmd.Process.Pid, unix.SIGKILL) }},
		"KILL to a subcommand": {`bash -c '` + shell + `' "$0"; exit`, killShell},
	} {
		t.Run(name, func(t *testing.T) {
			besideFlock(t, "hold", func(t *testing.T, w wrapper) {
				term := startOnTerminal(t, w.around("bash", "-c", c.script, workerScript))
				worker := term.pidAfter("worker")
				rig.Must(t, c.end(term))
				term.wait()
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
					wantRefusalToName(t, w, worker.Pid, term.cmd.Process.Pid)
				}
				rig.Must(t, worker.Kill())
				rig.Eventually(t, "a second job to get in", w.admitsAnother)
			})
		})
	}
}

func wantRefusalToName(t *testing.T, w wrapper, live, dead int) {
	t.Helper()
	refusal := w.cli.Run("hold", w.lock, "--", "true").Exits(exitBusy).Stderr
	wantText(t, refusal, fmt.Sprintf("pid %d (", live), "its parent is gone")
	if !regexp.MustCompile(fmt.Sprintf(`kill( \d+)* %d\n`, live)).MatchString(refusal) || strings.Contains(refusal, fmt.Sprintf("pid %d ", dead)) {
		t.Errorf("want the way out, and no word of the dead %d", dead)
	}
}

func TestCtrlCEndsTheScript(t *testing.T) {
	besideFlock(t, "hold run", func(t *testing.T, w wrapper) {
		term := startOnTerminal(t, w.inScript(`"$@"; echo NEXT`, "sh", "-c", "echo up; exec sleep 600"))
		term.await("up\n")
		term.press(ctrlC)
		if status := term.wait(); status.Signal() != unix.SIGINT {
			t.Errorf("the script's wait status is %#x", status)
		}
		<-term.closed
		if strings.Contains(term.text(), "NEXT") || w.name == "hold" && rig.Exists(w.lock) {
			t.Error("the script went on, or the lease stayed")
		}
	})
}

func TestSignalsToTheGroupComeOnce(t *testing.T) {
	besideFlock(t, "hold run", func(t *testing.T, w wrapper) {
		// The shell keeps the session, since the first signal ends flock itself.
		term := startOnTerminal(t, w.inScript(`stty noflsh; trap : INT QUIT TERM; "$@" < <(trap "" INT QUIT TERM; exec sleep 600); while :; do read; done`, helperCommand("trap", "say=up", "stay")...))
		group := -term.cmd.Process.Pid
		t.Cleanup(func() { _ = unix.Kill(group, unix.SIGKILL) })
		term.await("up\n")
		count := func(sig syscall.Signal) int { return strings.Count(term.text(), sig.String()+"\n") }
		const rounds = 10
		for round := 1; round <= rounds; round++ {
			term.press(ctrlC)
			term.press(ctrlBackslash)
			rig.Must(t, unix.Kill(group, unix.SIGTERM))
			rig.Eventually(t, "the signals", func() bool { return min(count(unix.SIGINT), count(unix.SIGQUIT), count(unix.SIGTERM)) >= round })
			if w.name == "flock" {
				continue
			}
			// One for the wrapper alone is passed on, after any copy of the others. It has the
			// highest number, as Go takes pending signals in that order.
			rig.Must(t, unix.Kill(slices.Min(childrenOf(term.cmd.Process.Pid)), unix.SIGVTALRM))
			rig.Eventually(t, "the wrapper's own signal", func() bool { return count(unix.SIGVTALRM) >= round })
		}
		if got := []int{count(unix.SIGINT), count(unix.SIGQUIT), count(unix.SIGTERM)}; slices.Max(got) != rounds {
			t.Errorf("sent each signal %d times, and the command got %v", rounds, got)
		}
	})
}

func TestCtrlZStopsTheWholeJob(t *testing.T) {
	besideFlock(t, "hold run", func(t *testing.T, w wrapper) {
		term := startOnTerminal(t, w.inScript(`set -m; "$@"; echo "stopped $?"; fg; echo "ended $?"`, "sh", "-c", "echo up; read line; exit 7"))
		term.await("up\n")
		term.press(ctrlZ)
		term.await("stopped 148")
		term.press("\n")
		term.await("ended 7")
	})
}

func TestIgnoredSignalsStayIgnored(t *testing.T) {
	besideFlock(t, "hold run", func(t *testing.T, w wrapper) {
		text := startOnTerminal(t, w.inScript(`trap "" HUP INT TSTP TTIN TTOU; exec "$@"`, "grep", "SigIgn", "/proc/self/status")).end()
		var ignored uint64
		_, mask, _ := strings.Cut(text, "SigIgn:")
		_, err := fmt.Sscanf(mask, "%x", &ignored)
		// The test's own parent may have ignored more.
		if want := uint64(0x380003); err != nil || ignored&want != want {
			t.Errorf("the command says %q, want the bits %x", text, want)
		}
	})
}

// catchable are the signals that end a process by default, and that we can pass on.
func catchable() (signals []syscall.Signal) {
	except := []syscall.Signal{unix.SIGKILL, unix.SIGSTOP, unix.SIGCHLD, unix.SIGPIPE, unix.SIGIO, unix.SIGURG, unix.SIGPROF, unix.SIGWINCH,
		unix.SIGCONT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, 32, 33, 34}
	for sig := syscall.Signal(1); sig <= 64; sig++ {
		if !slices.Contains(except, sig) && !signal.Ignored(sig) {
			signals = append(signals, sig)
		}
	}
	return signals
}

func TestWrappersEndByTheirCommandsSignal(t *testing.T) {
	t.Parallel()
	eachWrapper(t, func(t *testing.T, cli *rig.CLI, line []string) {
		for _, sig := range slices.DeleteFunc(catchable(), func(sig syscall.Signal) bool { return sig > 35 && sig < 64 }) {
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
	cli, dir, path := newLeasePath(t)
	startHolder(t, cli, path)
	term := startOnTerminal(t, cli.Command(awaiting(path)...))
	rig.Eventually(t, "the paused child to catch signals", func() bool {
		drafts, _ := filepath.Glob(filepath.Join(dir.Path, ".leasereap-draft-*", "owner.json"))
		return len(drafts) > 0
	})
	time.Sleep(200 * time.Millisecond) // The paused child has no sign that it has started.
	term.press(ctrlBackslash)
	status := term.wait()
	<-term.closed
	if status.Signal() != unix.SIGQUIT || strings.Contains(term.text(), "goroutine") {
		t.Errorf("the wait status is %#x", status)
	}
	if names := dir.Names(); len(names) != 1 {
		t.Errorf("the folder holds %q", names)
	}
}

func TestCtrlBackslashEndsOtherCommandsQuietly(t *testing.T) {
	t.Parallel()
	term := onTerminal(t, rig.NewCLI(t), "watch")
	term.await("watch")
	term.press(ctrlBackslash)
	status := term.wait()
	<-term.closed
	if status.Signal() != unix.SIGQUIT || strings.Contains(term.text(), "goroutine") {
		t.Errorf("the wait status is %#x", status)
	}
}

func TestRunAsPidOnePassesOnEverySignal(t *testing.T) {
	t.Parallel()
	signals := append(catchable(), unix.SIGWINCH, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGCONT)
	script := `for n; do trap "echo $n" $n; done; echo up; while :; do sleep 600 & wait; kill -9 $!; done`
	line := []string{"run", rig.NewFolder(t).Path, "--", "sh", "-c", script, "sh"}
	for _, sig := range signals {
		line = append(line, strconv.Itoa(int(sig)))
	}
	job := contained(t).Start(line...)
	job.Line()
	for _, sig := range signals {
		rig.Must(t, job.Signal(sig))
		if got := job.Line(); got != strconv.Itoa(int(sig)) {
			t.Errorf("sent %d, and the command got %s", sig, got)
		}
	}
}

func TestHoldOutlivesItsLockHolder(t *testing.T) {
	t.Parallel()
	cli, dir, path := newLeasePath(t)
	job := cli.Start("hold", path, "--", "sh", "-c", "echo $PPID; cat; exit 7")
	lockHolder, err := strconv.Atoi(job.Line())
	rig.Must(t, err)
	rig.Must(t, unix.Kill(lockHolder, unix.SIGKILL))
	cli.Run(holding(path)...).Exits(exitBusy)
	job.End().Exits(7)
	dir.HoldsOnly()
}

func TestALeftLeaseKeepsNoPipeOpen(t *testing.T) {
	t.Parallel()
	cli, _, path := newLeasePath(t)
	out, _ := cli.Command("hold", path, "--", "sh", "-c", "sleep 600 >&- 2>&- & echo $!; kill $$").CombinedOutput()
	worker, err := strconv.Atoi(strings.TrimSpace(string(out)))
	rig.Must(t, err)
	cli.Run(holding(path)...).Exits(exitBusy)
	rig.Must(t, unix.Kill(worker, unix.SIGKILL))
	cli.Run(awaiting(path)...).Exits(0)
}
