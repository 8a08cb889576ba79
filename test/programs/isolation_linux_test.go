//go:build rig

package programs

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// mountStoppable shows the folder from at another path too, in an isolated test.
// Between hang and resume, every access to that path blocks.
func mountStoppable(t *testing.T, cli *rig.CLI, from, at string) (hang, resume func()) {
	t.Helper()
	suite.Put(t, filepath.Join(from, "mounted"), "")
	pid, _ := startProgram(t, cli, "bindfs", "-f", "-o", "attr_timeout=0,entry_timeout=0,negative_timeout=0", from, rig.MakeFolder(t, at).Path)
	rig.Eventually(t, "the mount", func() bool { return rig.Exists(filepath.Join(at, "mounted")) })
	hang = func() {
		rig.Must(t, unix.Kill(pid, unix.SIGSTOP))
		rig.Eventually(t, "bindfs to stop", func() bool { return strings.Contains(suite.SignalState(t, pid)[0], "stopped") })
	}
	return hang, func() { _ = unix.Kill(pid, unix.SIGCONT) }
}

// awaitHealth waits until /healthz answers with this status and text.
func awaitHealth(t *testing.T, w *rig.Watch, status int, text string) {
	t.Helper()
	url, client := suite.MetricsURL(t, w)+"healthz", http.Client{Timeout: time.Minute}
	rig.Eventually(t, fmt.Sprintf("/healthz to answer %d with %q", status, text), func() bool {
		response, err := client.Get(url)
		rig.Must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		rig.Must(t, err)
		return response.StatusCode == status && strings.Contains(string(body), text)
	})
}

func TestProgramHungGlobHoldsUpNoCheck(t *testing.T) {
	rig.Need(t, "bindfs")
	rig.Isolate(t, func() {
		cli := rig.NewCLI(t)
		suite.Configure(t, cli, suite.Source("pidfile", "~/apps/*/run"))
		hang, resume := mountStoppable(t, cli, rig.TempDir(t), cli.Path("apps/hung"))
		defer resume()
		hang()
		cli.Run(suite.Judged(cli, "check", suite.Put(t, cli.Path("elsewhere/app.pid"), suite.PIDLine(rig.StartOwner(t).Identity)))...).Exits(0)
	})
}

func TestProgramHungFilesystem(t *testing.T) {
	rig.Need(t, "bindfs")
	if !rig.Exists("/dev/fuse") {
		rig.Lacking(t, "/dev/fuse")
	}
	named, glob := []string{"~/apps/hung/leases", "~/apps/well/leases", "~/apps/later/leases"}, []string{"~/apps/*/leases"}
	for name, c := range map[string]struct {
		paths       []string
		beforeStart bool
	}{
		"named, while watched":    {named, false},
		"named, before the start": {named, true},
		"glob, while watched":     {glob, false},
		"glob, before the start":  {glob, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Isolate(t, func() { wantHangIsolated(t, c.paths, c.beforeStart) })
		})
	}
}

func wantHangIsolated(t *testing.T, paths []string, beforeStart bool) {
	cli, owner, config := rig.NewCLI(t), rig.StartOwner(t), ""
	for _, path := range paths {
		config += suite.Source("prime-agent", path)
	}
	suite.Configure(t, cli, config)
	mount := cli.Path("apps/hung")
	hang, resume := mountStoppable(t, cli, cli.Path("export"), mount)
	defer resume() // Before the clean-ups, which would wait for the mount.
	hung, well := rig.MakeFolder(t, filepath.Join(mount, "leases")), rig.MakeFolder(t, cli.Path("apps/well/leases"))
	stuck, kept := hung.Take("stuck", owner.Identity), hung.Take("kept", rig.StartOwner(t).Identity)

	if beforeStart {
		hang()
	}
	w := cli.Watch("--metrics", "0")
	if !beforeStart {
		awaitHealth(t, w, http.StatusOK, "ok")
		hang()
	}
	owner.Kill()
	suite.CatchUp(t, w, well)
	w.Expect(rig.Failed, "")
	awaitHealth(t, w, http.StatusServiceUnavailable, mount)
	suite.CatchUp(t, w, well)
	suite.CatchUp(t, w, rig.MakeFolder(t, cli.Path("apps/later/leases")))

	resume()
	suite.WantFreed(t, w, hung, stuck)
	suite.CatchUp(t, w, hung)
	awaitHealth(t, w, http.StatusOK, "ok")
	suite.WantOneBusyFailure(t, w.Stop(), mount)
	kept.Intact()
}

// A limit on processes counts threads, and each system call that waits takes one.
func TestProgramHungFilesystemTakesFewThreads(t *testing.T) {
	rig.Need(t, "bindfs")
	if !rig.Exists("/dev/fuse") {
		rig.Lacking(t, "/dev/fuse")
	}
	rig.Isolate(t, func() {
		cli, owner := rig.NewCLI(t), rig.StartOwner(t)
		suite.Configure(t, cli, suite.Source("pidfile", "~/mount/*")+suite.Source("prime-agent", "~/well"))
		var records []string
		for i := range 200 {
			records = append(records, suite.Put(t, cli.Path(fmt.Sprintf("export/%d/a.pid", i)), suite.PIDLine(owner.Identity)))
		}
		hang, resume := mountStoppable(t, cli, cli.Path("export"), cli.Path("mount"))
		defer resume()
		well, w := rig.MakeFolder(t, cli.Path("well")), cli.Watch("--pid-space", "shared")
		hang()
		owner.Kill()
		w.Expect(rig.Failed, "")
		suite.CatchUp(t, w, well)
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", w.PID()))
		rig.Must(t, err)
		if len(threads) > 30+runtime.NumCPU() {
			t.Errorf("%d threads for %d folders", len(threads), len(records))
		}
		resume()
		rig.Eventually(t, "every record to go", func() bool { return !slices.ContainsFunc(records, rig.Exists) })
	})
}
