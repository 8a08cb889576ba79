//go:build rig

package programs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// termux-services is runit's runsvdir on $PREFIX/var/service.
func TestProgramRunitRunsTheTermuxService(t *testing.T) {
	t.Parallel()
	rig.Need(t, "runsvdir", "runsv", "sv", "svlogd", "unshare", "ps")
	rig.Isolate(t, func() { // whatever runit has started ends with the namespace
		cli, dir := rig.NewCLI(t), rig.NewFolder(t)
		prefix := cli.Path("usr")
		service := filepath.Join(prefix, "var/service/leasereap")
		suite.PutLink(t, filepath.Join(prefix, "bin/sh"), "/bin/sh")
		read := func(path string) string {
			text, _ := os.ReadFile(filepath.Join(prefix, path))
			return string(text)
		}
		events := func(action, path string) int {
			text := read("var/log/leasereap/events.jsonl")
			return rig.ParseEvents(t, text[:strings.LastIndex(text, "\n")+1]).Count(action, path)
		}
		awaitStart := func(number int) (pid int) {
			t.Helper()
			rig.Eventually(t, "start "+strconv.Itoa(number), func() bool {
				pid, _ = strconv.Atoi(strings.TrimSpace(read("var/service/leasereap/supervise/pid")))
				return events(rig.Started, "") == number && pid != 0
			})
			return pid
		}

		// Only the PATH of the user's shell has the hook.
		rig.Must(t, os.Chmod(suite.Put(t, cli.Path("bin/on-reclaim"), "#!/bin/sh\ncat >>\"$HOME/usr/hooked\"\n"), 0o755))
		config := suite.Source("prime-agent", dir.Path, suite.HookOf([]string{"on-reclaim"}, ""))
		suite.Configure(t, cli, config)
		cli.Env = []string{"PREFIX=" + prefix, "PATH=" + cli.Path("bin") + ":" + os.Getenv("PATH")}
		install := func() { cli.Run("service", "install", "--manager=termux", "--", "--pid-space=shared").Exits(0) }

		// The first service is as an older version wrote it, with no logger.
		install()
		rig.Must(t, os.RemoveAll(filepath.Join(service, "log")))
		runsvdir := exec.Command("unshare", "--net", "runsvdir", filepath.Dir(service))
		runsvdir.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cli.Home, "TMPDIR=" + cli.Temp, "XDG_RUNTIME_DIR=" + cli.Temp}
		supervisor := rig.StartJob(t, runsvdir)
		awaitStart(1)
		install()
		rig.Must(t, syscall.Kill(awaitStart(2), syscall.SIGKILL))
		awaitStart(3)

		owner := rig.StartOwner(t)
		lease, kept := dir.Take("killed", owner.Identity), dir.Take("living", rig.StartOwner(t).Identity)
		owner.Kill()
		rig.Eventually(t, "the reclaim and its hook", func() bool {
			return events(rig.Reclaimed, lease.Path) == 1 && strings.Contains(read("hooked"), lease.Path)
		})

		suite.WantText(t, cli.Run("service", "status", "--manager=termux").Exits(0).Stdout, fmt.Sprint("running as pid ", awaitStart(3)), "reclaimed")

		suite.Configure(t, cli, config+"misspelt = 1\n")
		rig.Must(t, exec.Command("sv", "hup", service).Run())
		rig.Eventually(t, "the diagnostic in svlogd's file", func() bool { return strings.Contains(read("var/log/sv/leasereap/current"), "misspelt") })

		cli.Run("service", "uninstall", "--manager=termux").Exits(0)
		suite.WantText(t, cli.Run("service", "status", "--manager=termux").Exits(1).Stdout, "not installed")
		if left, _ := os.ReadDir(filepath.Dir(service)); len(left) > 0 || events(rig.Stopped, "") != 2 {
			t.Errorf("uninstall left %v, and %d of 2 orderly stops", left, events(rig.Stopped, ""))
		}
		rig.Eventually(t, "runsv and svlogd to be gone", func() bool {
			children, _ := exec.Command("ps", "-o", "comm=", "-C", "runsv,svlogd,leasereap").Output()
			return len(children) == 0
		})
		if supervisor.Stderr() != "" {
			t.Errorf("runit complains: %s", supervisor.Stderr())
		}
		dir.HoldsOnly(kept)
	})
}
