package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

const exitBusy = 75

// newLeasePath returns the path of a lease in an empty folder.
func newLeasePath(t *testing.T) (*rig.CLI, rig.Folder, string) {
	t.Helper()
	dir := rig.NewFolder(t)
	return rig.NewCLI(t), dir, filepath.Join(dir.Path, "job.lock")
}

func holding(path string, script ...string) []string {
	return around([]string{"hold", path}, script...)
}

func awaiting(path string, script ...string) []string {
	return around([]string{"hold", "--wait", "-1s", path}, script...)
}

// holder is a running hold, whose command stays until stdin ends.
type holder struct {
	*rig.Job
	command *os.Process
}

func startHolder(t *testing.T, cli *rig.CLI, path string, first ...string) holder {
	t.Helper()
	job := cli.Start(holding(path, append(first, "pid", "stay")...)...)
	pid, err := strconv.Atoi(job.Line())
	rig.Must(t, err)
	command, err := os.FindProcess(pid)
	rig.Must(t, err)
	return holder{job, command}
}

// crash kills the wrapper first, so that it cannot release.
func (h holder) crash() {
	h.Kill()
	_ = h.command.Kill()
	h.CloseStdin() // On Windows the pid is that of the paused child's own child.
}

// startWaiter returns once a hold has written its draft and is about to wait.
func startWaiter(t *testing.T, cli *rig.CLI, path string, script ...string) *rig.Job {
	t.Helper()
	job := cli.Start(awaiting(path, script...)...)
	rig.Eventually(t, "the waiter's draft", func() bool {
		drafts, _ := filepath.Glob(filepath.Join(filepath.Dir(path), ".leasereap-draft-*", "owner.json"))
		return slices.ContainsFunc(drafts, func(draft string) bool {
			info, err := os.Stat(draft)
			return err == nil && info.Size() > 0
		})
	})
	return job
}

// leaveDeadLease returns once the lease of a crashed hold is dead.
func leaveDeadLease(t *testing.T, cli *rig.CLI, path string) {
	t.Helper()
	startHolder(t, cli, path).crash()
	cli.Run("wait", path).Exits(0)
	wantKept(t, path)
}

func wantOutput(t *testing.T, r rig.Result, stdout, stderr string) {
	t.Helper()
	if r.Stdout != stdout || r.Stderr != stderr {
		t.Errorf("stdout %q and stderr %q, want %q and %q", r.Stdout, r.Stderr, stdout, stderr)
	}
}

func TestHoldPassesOnStatusAndAddsNoOutput(t *testing.T) {
	t.Parallel()
	cli, dir, path := newLeasePath(t)
	for _, code := range []int{0, 1, 42, 255} {
		r := cli.Run(holding(path, `say=a "b" $c`, "warn=d", fmt.Sprint("exit=", code))...).Exits(code)
		wantOutput(t, r, "a \"b\" $c\n", "d\n")
		dir.HoldsOnly()
	}
	cli.Run(holding(filepath.Join(dir.Path, "new", "folder", "job"))...).Exits(0)
}

func TestHoldNamesTheHolderWhenBusy(t *testing.T) {
	t.Parallel()
	cli, dir, path := newLeasePath(t)
	h := startHolder(t, cli, path)
	for _, wait := range []string{"0s", "50ms"} {
		r := cli.Run(around([]string{"hold", "--wait", wait, path}, "say=ran")...).Exits(exitBusy)
		wantText(t, r.Stderr, fmt.Sprint("pid ", h.Pid))
		if r.Stdout != "" {
			t.Errorf("the command ran: %q", r.Stdout)
		}
	}
	h.End().Exits(0)
	dir.HoldsOnly()
}

func TestHoldAndRunCannotRunTheCommand(t *testing.T) {
	t.Parallel()
	cli, dir, path := newLeasePath(t)
	garbage := put(t, home(cli, "garbage.exe"), "no program") // Unix finds no right to run it.
	for program, code := range map[string]int{"no-such-program": 127, home(cli, "missing.exe"): 127, garbage: 126} {
		wantText(t, cli.Run("hold", path, "--", program).Exits(code).Stderr, filepath.Base(program))
		wantText(t, cli.Run("run", dir.Path, "--", program).Exits(code).Stderr, filepath.Base(program))
		dir.HoldsOnly()
	}
	cli.Run("hold", path).Exits(2)
	cli.Run("run", dir.Path).Exits(2)
}

func TestHoldWakesAWaiter(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(holder){"release": holder.CloseStdin, "crash": holder.crash} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, dir, path := newLeasePath(t)
			h := startHolder(t, cli, path)
			waiter := startWaiter(t, cli, path, "say=in")
			cli.Run("check", path).Exits(0)
			if waiter.Stdout() != "" {
				t.Fatal("the waiter did not wait")
			}
			end(h)
			wantOutput(t, waiter.Wait().Exits(0), "in\n", "")
			h.Wait()
			dir.HoldsOnly()
		})
	}
}

func TestHoldTakesOverWithNoSidecar(t *testing.T) {
	t.Parallel()
	cli, dir, path := newLeasePath(t)
	leaveDeadLease(t, cli, path)
	wantOutput(t, cli.Run(holding(path, "say=in")...).Exits(0), "in\n", "")
	dir.HoldsOnly()
}

func TestWatchReclaimsOurLeasesBesidePrimeAgents(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		cli, dir, path := newLeasePath(t)
		cli.Backend = backend
		agent, claimed := rig.StartOwner(t), filepath.Join(dir.Path, "claimed")
		prime, kept := dir.Take("a", agent.Identity), dir.Take("b", rig.StartOwner(t).Identity)
		h := startHolder(t, cli, path)
		w := cli.Watch(dir.Path)
		cli.Run("acquire", claimed, "--pid", fmt.Sprint(agent.PID)).Exits(0)

		h.Kill()
		agent.Kill()
		w.Expect(rig.Reclaimed, claimed)
		wantFreed(t, w, dir, prime)
		wantKept(t, path) // Its command still runs.
		h.crash()
		if e := wantFreed(t, w, dir, rig.Lease{Path: path}); e.Process.PID != h.Pid {
			t.Errorf("want owner %d, got %v", h.Pid, e)
		}
		if story := w.Stop().About(path); len(story) != 1 {
			t.Errorf("want one event, got %q", story)
		}
		dir.HoldsOnly(kept)
	})
}

// wantHeldWhileCommandRuns kills only the wrapper.
func wantHeldWhileCommandRuns(t *testing.T, contender *rig.CLI, path string, killWrapper, endCommand func()) {
	t.Helper()
	waiter := startWaiter(t, contender, path, "say=in")
	killWrapper()
	contender.Run(around([]string{"hold", "--wait", "100ms", path})...).Exits(exitBusy)
	contender.Run("check", path).Exits(0)
	if waiter.Stdout() != "" {
		t.Fatal("a second holder got in")
	}
	endCommand()
	wantOutput(t, waiter.Wait().Exits(0), "in\n", "")
}

func TestScenario29HoldOutlivesItsWrapper(t *testing.T) {
	t.Parallel()
	cli, dir, path := newLeasePath(t)
	h := startHolder(t, cli, path)
	wantHeldWhileCommandRuns(t, cli, path, h.Kill, h.CloseStdin)
	dir.HoldsOnly()
}

func TestOnlookersNeverFailAnAcquirer(t *testing.T) {
	t.Parallel()
	cli, dir, path := newLeasePath(t)
	var onlookers sync.WaitGroup
	done := make(chan struct{})
	defer onlookers.Wait()
	defer close(done)
	for _, args := range [][]string{{"check", path}, {"status", dir.Path}, {"wait", path}} {
		onlookers.Go(func() {
			for {
				select {
				case <-done:
					return
				default:
				}
				if out, _ := cli.Command(args...).CombinedOutput(); strings.Contains(string(out), "panic") {
					t.Errorf("%s: %s", args[0], out)
				}
			}
		})
	}
	for range 10 {
		wantOutput(t, cli.Run(holding(path)...).Exits(0), "", "")
		// A lease that is dead under their eyes is taken over at the first try too.
		agent := rig.StartOwner(t)
		cli.Run("acquire", path, "--pid", fmt.Sprint(agent.PID)).Exits(0)
		agent.Kill()
	}
}

func TestSomethingElseAtThePathIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, place := range map[string]func(t *testing.T, path string){
		"file":            func(t *testing.T, path string) { put(t, path, "notes") },
		"empty directory": func(t *testing.T, path string) { rig.Must(t, os.Mkdir(path, 0o755)) },
		"directory":       func(t *testing.T, path string) { put(t, filepath.Join(path, "notes"), "notes") },
		"foreign lease":   func(t *testing.T, path string) { writePrime(t, path, rig.DeadOwner(t)) },
		"symlink": func(t *testing.T, path string) {
			notOnWindows(t, "a symlink takes a privilege")
			putLink(t, path, "elsewhere")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, dir, path := newLeasePath(t)
			place(t, path)
			defer rig.Untouched(t, path)()
			for _, args := range [][]string{holding(path, "say=ran"), {"acquire", path}, {"release", path}} {
				r := cli.Run(args...).Exits(1)
				wantText(t, r.Stderr, "job.lock", "not a lease")
				if r.Stdout != "" || len(dir.Names()) != 1 {
					t.Errorf("%s wrote %q and left %q", args[0], r.Stdout, dir.Names())
				}
			}
		})
	}
}
