package root

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestHoldOutlivesItsWrapperForASiblingNamespace(t *testing.T) {
	t.Parallel()
	_, _, path := suite.NewLeasePath(t)
	// The wrapper must not be pid 1, whose death would end the command too.
	inside := suite.Contained(t)
	inside.Program = suite.HelperCommand("spawn", rig.Binary(t))
	container := inside.Start(suite.Holding(path, "drop-inherited", "say=up", "stay")...)
	container.Line()
	suite.WantHeldWhileCommandRuns(t, suite.Contained(t), path, func() {
		rig.Must(t, syscall.Kill(suite.ChildrenOf(container.Pid)[0], unix.SIGKILL))
		container.Line()
	}, container.CloseStdin)
}

func TestRunAsPidOne(t *testing.T) {
	t.Parallel()
	job := suite.Contained(t).Start(suite.Around([]string{"run", rig.NewFolder(t).Path}, "orphan", "say=up", "stay")...)
	job.Line()
	job.Line()
	children := suite.ChildrenOf(job.Pid)
	if len(children) != 3 {
		t.Fatalf("want the command, the signal listener and an orphan, got %v", children)
	}
	orphan := children[slices.IndexFunc(children, func(pid int) bool {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return !strings.Contains(string(line), "orphan") && !strings.Contains(string(line), "signal-listener")
	})]
	rig.Must(t, syscall.Kill(orphan, unix.SIGKILL))
	rig.Eventually(t, "the orphan to be reaped", func() bool { return !slices.Contains(suite.ChildrenOf(job.Pid), orphan) })
	rig.Must(t, job.Signal(unix.SIGTERM))
	job.Wait().Exits(128 + int(unix.SIGTERM))
}

func TestScenario17RunClearsWhatAContainerRestartKeeps(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		volume := rig.TempDir(t)
		rig.Mount(t, "tmpfs", volume, "tmpfs", 0, "")
		for format, file := range map[string]string{"x11": ".X99-lock", "pidfile": "server.pid"} {
			cli, first := suite.Contained(t), suite.Contained(t)
			path, from := filepath.Join(volume, file), format+"="+volume
			// In its first life the server was pid 1, which run is now.
			first.Program = suite.HelperCommand()
			job := first.Start("pidfile="+path, "say=up", "stay")
			job.Line()
			job.Kill()
			suite.Backdate(t, path, time.Minute)

			// Another container may share the volume, until the operator says otherwise.
			r := cli.Run(suite.Around([]string{"run", from}, "pidfile="+path)...).Exits(99)
			suite.WantText(t, r.Stderr, "other-namespace", "--pid-space shared")
			r = cli.Run(suite.Around([]string{"run", "--pid-space", "shared", from}, "pidfile="+path)...).Exits(0)
			if story := suite.StderrEvents(r).About(path); len(story) == 0 || story[0] != suite.ReclaimedReused {
				t.Errorf("the events on %s are %q", file, story)
			}
		}
	})
}
