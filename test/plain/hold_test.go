package plain

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestHoldPassesOnStatusAndAddsNoOutput(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	for _, code := range []int{0, 1, 42, 255} {
		r := cli.Run(suite.Holding(path, `say=a "b" $c`, "warn=d", fmt.Sprint("exit=", code))...).Exits(code)
		suite.WantOutput(t, r, "a \"b\" $c\n", "d\n")
		dir.HoldsOnly()
	}
	cli.Run(suite.Holding(filepath.Join(dir.Path, "new", "folder", "job"))...).Exits(0)
}

func TestHoldNamesTheHolderWhenBusy(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	h := suite.StartHolder(t, cli, path)
	for _, wait := range []string{"0s", "50ms"} {
		r := cli.Run(suite.Around([]string{"hold", "--wait", wait, path}, "say=ran")...).Exits(suite.ExitBusy)
		suite.WantText(t, r.Stderr, fmt.Sprint("pid ", h.Pid))
		if r.Stdout != "" {
			t.Errorf("the command ran: %q", r.Stdout)
		}
	}
	h.End().Exits(0)
	dir.HoldsOnly()
}

func TestHoldAndRunCannotRunTheCommand(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	garbage := suite.Put(t, cli.Path("garbage.exe"), "no program") // Unix finds no right to run it.
	for program, code := range map[string]int{"no-such-program": 127, cli.Path("missing.exe"): 127, garbage: 126} {
		suite.WantText(t, cli.Run("hold", path, "--", program).Exits(code).Stderr, filepath.Base(program))
		suite.WantText(t, cli.Run("run", dir.Path, "--", program).Exits(code).Stderr, filepath.Base(program))
		dir.HoldsOnly()
	}
	cli.Run("hold", path).Exits(2)
	cli.Run("run", dir.Path).Exits(2)
}

func TestHoldWakesAWaiter(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(suite.Holder){"release": suite.Holder.CloseStdin, "crash": suite.Holder.Crash} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, dir, path := suite.NewLeasePath(t)
			h := suite.StartHolder(t, cli, path)
			waiter := suite.StartWaiter(t, cli, path, "say=in")
			cli.Run("check", path).Exits(0)
			if waiter.Stdout() != "" {
				t.Fatal("the waiter did not wait")
			}
			end(h)
			suite.WantOutput(t, waiter.Wait().Exits(0), "in\n", "")
			h.Wait()
			dir.HoldsOnly()
		})
	}
}

func TestHoldTakesOverWithNoSidecar(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	suite.LeaveDeadLease(t, cli, path)
	suite.WantOutput(t, cli.Run(suite.Holding(path, "say=in")...).Exits(0), "in\n", "")
	dir.HoldsOnly()
}

func TestWatchReclaimsOurLeasesBesidePrimeAgents(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		cli, dir, path := suite.NewLeasePath(t)
		cli.Backend = backend
		agent, claimed := rig.StartOwner(t), filepath.Join(dir.Path, "claimed")
		prime, kept := dir.Take("a", agent.Identity), dir.Take("b", rig.StartOwner(t).Identity)
		h := suite.StartHolder(t, cli, path)
		w := cli.Watch(dir.Path)
		cli.Run("acquire", claimed, "--pid", fmt.Sprint(agent.PID)).Exits(0)

		h.Kill()
		agent.Kill()
		w.Expect(rig.Reclaimed, claimed)
		suite.WantFreed(t, w, dir, prime)
		suite.WantKept(t, path) // Its command still runs.
		h.Crash()
		if e := suite.WantFreed(t, w, dir, rig.Lease{Path: path}); e.Process.PID != h.Pid {
			t.Errorf("want owner %d, got %v", h.Pid, e)
		}
		if story := w.Stop().About(path); len(story) != 1 {
			t.Errorf("want one event, got %q", story)
		}
		dir.HoldsOnly(kept)
	})
}

func TestScenario29HoldOutlivesItsWrapper(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	h := suite.StartHolder(t, cli, path)
	suite.WantHeldWhileCommandRuns(t, cli, path, h.Kill, h.CloseStdin)
	dir.HoldsOnly()
}

func TestOnlookersNeverFailAnAcquirer(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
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
		suite.WantOutput(t, cli.Run(suite.Holding(path)...).Exits(0), "", "")
		// A lease that is dead under their eyes is taken over at the first try too.
		agent := rig.StartOwner(t)
		cli.Run("acquire", path, "--pid", fmt.Sprint(agent.PID)).Exits(0)
		agent.Kill()
	}
}

func TestSomethingElseAtThePathIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, place := range map[string]func(t *testing.T, path string){
		"file":            func(t *testing.T, path string) { suite.Put(t, path, "notes") },
		"empty directory": func(t *testing.T, path string) { rig.Must(t, os.Mkdir(path, 0o755)) },
		"directory":       func(t *testing.T, path string) { suite.Put(t, filepath.Join(path, "notes"), "notes") },
		"foreign lease":   func(t *testing.T, path string) { writePrime(t, path, rig.DeadOwner(t)) },
		"symlink": func(t *testing.T, path string) {
			notOnWindows(t, "a symlink takes a privilege")
			suite.PutLink(t, path, "elsewhere")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, dir, path := suite.NewLeasePath(t)
			place(t, path)
			defer rig.Untouched(t, path)()
			for _, args := range [][]string{suite.Holding(path, "say=ran"), {"acquire", path}, {"release", path}} {
				r := cli.Run(args...).Exits(1)
				suite.WantText(t, r.Stderr, "job.lock", "not a lease")
				if r.Stdout != "" || len(dir.Names()) != 1 {
					t.Errorf("%s wrote %q and left %q", args[0], r.Stdout, dir.Names())
				}
			}
		})
	}
}
