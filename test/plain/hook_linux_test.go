package plain

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func init() {
	// It keeps its stdin in a file of this name.
	suite.HelperSteps["keep"] = func(path string) error {
		input, err := io.ReadAll(os.Stdin)
		return errors.Join(err, os.WriteFile(path, input, 0o600))
	}
	// It signs in to a folder, and waits until that has a file "open" or is gone.
	suite.HelperSteps["queue"] = func(dir string) error {
		err := os.WriteFile(filepath.Join(dir, fmt.Sprint(os.Getpid(), ".pid")), nil, 0o600)
		for rig.Exists(dir) && !rig.Exists(filepath.Join(dir, "open")) {
			time.Sleep(10 * time.Millisecond)
		}
		return err
	}
}

// signedIn lists the pids of the helpers that queued in dir.
func signedIn(dir string) (pids []string) {
	files, _ := filepath.Glob(filepath.Join(dir, "*.pid"))
	for _, file := range files {
		pids = append(pids, strings.TrimSuffix(filepath.Base(file), ".pid"))
	}
	return pids
}

func TestHookGetsTheEventAndNoShell(t *testing.T) {
	t.Parallel()
	for _, action := range []string{"remove", "report"} {
		dir, cli := rig.NewFolder(t), rig.NewCLI(t)
		dir.Take("session", rig.DeadOwner(t))
		kept := cli.Path("a b;$HOME `x` *")
		suite.Configure(t, cli, suite.Source("prime-agent", dir.Path, "action = '"+action+"'", suite.HookOf(suite.HelperCommand("say=noise", "keep="+kept), "")))
		if cli.Sweep("--dry-run").Exits(0).Events().Count(rig.Stale, "") != 1 || rig.Exists(kept) {
			t.Error("a dry run must report the lease, and run no hook")
		}
		sweep := cli.Sweep().Exits(0)
		input, err := os.ReadFile(kept)
		rig.Must(t, err)
		if len(sweep.Events()) != 1 || string(input) != sweep.Stdout {
			t.Errorf("the hook read %q, but the output is %q", input, sweep.Stdout)
		}
	}
}

func TestHookFailureIsAnEvent(t *testing.T) {
	t.Parallel()
	for cause, command := range map[string][]string{
		"exit status 3: out of paper": suite.HelperCommand("warn=out of paper", "exit=3"),
		"no such file":                {"./missing"},
	} {
		dir, cli := rig.NewFolder(t), rig.NewCLI(t)
		suite.Configure(t, cli, suite.Source("prime-agent", dir.Path, suite.HookOf(command, "")))
		w := cli.Watch()
		lease := dir.Take("session", rig.DeadOwner(t))
		reclaim, failure := suite.WantFreed(t, w, dir, lease), w.Expect(rig.HookFailed, lease.Path)
		suite.WantText(t, failure.Error.Message, cause)
		if failure.Lease.Cause != reclaim.Event.ID {
			t.Errorf("%v does not name %v", failure, reclaim)
		}
		suite.CatchUp(t, w, dir)
		suite.WantStory(t, w.Stop(), lease.Path, suite.ReclaimedMissing, "hook-failed error")
	}
}

func TestHookTimeoutKillsItsGroup(t *testing.T) {
	t.Parallel()
	room := rig.TempDir(t)
	// The hook must have time to start its child, however slow the machine is.
	for timeout := 300 * time.Millisecond; len(signedIn(room)) == 0 && !t.Failed(); timeout *= 2 {
		dir, cli := rig.NewFolder(t), rig.NewCLI(t)
		lease := dir.Take("session", rig.DeadOwner(t))
		parent := append(suite.HelperCommand("spawn"), suite.HelperCommand("queue="+room)...)
		suite.Configure(t, cli, suite.Source("prime-agent", dir.Path, suite.HookOf(parent, fmt.Sprintf(", timeout = '%v'", timeout))))
		suite.WantStory(t, cli.Sweep().Exits(0).Events(), lease.Path, suite.ReclaimedMissing, "hook-failed timeout")
	}
	for _, pid := range signedIn(room) {
		rig.Eventually(t, "the hook's child to end", func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func TestHooksAreBoundedAndBlockNoReclaim(t *testing.T) {
	t.Parallel()
	dir, cli, room := rig.NewFolder(t), rig.NewCLI(t), rig.TempDir(t)
	suite.TakeMany(dir, 5, rig.DeadOwner(t))
	suite.Configure(t, cli, suite.Source("prime-agent", dir.Path, suite.HookOf(suite.HelperCommand("queue="+room), ", concurrency = 2, timeout = '10m'")))
	w := cli.Watch()
	rig.Eventually(t, "two hooks", func() bool { return len(signedIn(room)) >= 2 })
	suite.CatchUp(t, w, dir)
	dir.HoldsOnly()
	if running := signedIn(room); len(running) != 2 {
		t.Errorf("hooks %v run at once, want 2", running)
	}
	suite.Put(t, filepath.Join(room, "open"), "")
	rig.Eventually(t, "every hook", func() bool { return len(signedIn(room)) == 6 })
	if failures := w.Stop().Matching(rig.HookFailed, ""); len(failures) > 0 {
		t.Errorf("hooks failed: %v", failures)
	}
}
