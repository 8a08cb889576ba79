//go:build rig

package programs

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
	"github.com/leasereap/leasereap/watcher/process"
)

// An upgrade renames nginx.pid to nginx.pid.oldbin, and a rollback renames it
// back, over the file of a master that has just died.
func TestProgramNginxUpgrades(t *testing.T) {
	parallelUnlessIsolated(t)
	rig.Need(t, "nginx")
	withEachGrace(t, func(t *testing.T, cli *rig.CLI, grace string) {
		n := startNginx(t, cli)
		suite.Configure(t, cli, suite.Source("pidfile", n.pidFile, grace)+suite.Source("pidfile", n.oldPIDFile, grace))
		w := cli.Watch()
		for range 6 {
			n.upgrade()
			n.quitOldMaster()
			n.upgrade()
			n.rollBack(unix.SIGQUIT)
			n.upgrade()
			n.rollBack(unix.SIGKILL)
		}

		// Both files were watched all along: they go when their masters do.
		n.upgrade()
		n.signal(n.oldMaster, unix.SIGKILL)
		wantFreedAfter(t, w, n.oldPIDFile, n.oldMaster)
		n.oldMaster = 0
		n.wantHealthy()
		n.signal(n.master, unix.SIGKILL)
		wantFreedAfter(t, w, n.pidFile, n.master)
		wantNoFailure(t, w.Stop())
	})
}

// nginx is a running server, driven as in its manual's "Upgrading Executable on the Fly".
type nginx struct {
	t                   *testing.T
	cli                 *rig.CLI
	pidFile, oldPIDFile string
	master, oldMaster   int // oldMaster is 0 outside an upgrade
	configs             int // how many were written
}

const nginxConfig = `
pid run/nginx.pid;
error_log stderr warn;
events {}
http {
	access_log off;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	server { listen unix:%s; return 200 "config %d"; }
}`

func startNginx(t *testing.T, cli *rig.CLI) *nginx {
	pidFile := rig.MakeFolder(t, cli.Path("run")).Path + "/nginx.pid"
	n := &nginx{t: t, cli: cli, pidFile: pidFile, oldPIDFile: pidFile + ".oldbin"}
	n.runWithNewConfig()
	n.awaitNewMaster()
	return n
}

// runWithNewConfig runs the nginx command, and waits until a worker serves the new config.
func (n *nginx) runWithNewConfig(args ...string) {
	n.t.Helper()
	n.configs++
	socket := n.cli.Path("http.sock")
	config := suite.Put(n.t, n.cli.Path("nginx.conf"), fmt.Sprintf(nginxConfig, socket, n.configs))
	program, err := exec.LookPath("nginx") // An upgrade runs argv[0], with no search.
	rig.Must(n.t, err)
	runProgram(n.t, n.cli, program, append([]string{"-p", n.cli.Home, "-c", config, "-e", "stderr"}, args...)...)
	rig.Eventually(n.t, "the new config to be served", func() bool {
		return strings.HasSuffix(askServer(socket, "GET / HTTP/1.0\r\n\r\n"), fmt.Sprint("config ", n.configs))
	})
}

// wantHealthy checks the pid files, before and after a reload that needs one.
func (n *nginx) wantHealthy() {
	n.t.Helper()
	wantPIDFile(n.t, n.pidFile, n.master)
	n.runWithNewConfig("-s", "reload")
	wantPIDFile(n.t, n.pidFile, n.master)
	wantPIDFile(n.t, n.oldPIDFile, n.oldMaster)
}

// upgrade starts a new master, and leaves the old one without workers.
func (n *nginx) upgrade() {
	n.t.Helper()
	n.oldMaster = n.master
	n.signal(n.oldMaster, unix.SIGUSR2)
	n.awaitNewMaster()
	n.wantHealthy()
	n.signal(n.oldMaster, unix.SIGWINCH)
	rig.Eventually(n.t, "the old workers to exit", func() bool { return len(n.workers(n.oldMaster)) == 0 })
	n.wantHealthy()
}

func (n *nginx) awaitNewMaster() {
	n.t.Helper()
	rig.Eventually(n.t, "a new master's pid file and worker", func() bool {
		n.master = pidInFile(n.pidFile)
		return n.master != 0 && n.master != n.oldMaster && len(n.workers(n.master)) > 0
	})
}

func (n *nginx) quitOldMaster() {
	n.t.Helper()
	n.signal(n.oldMaster, unix.SIGQUIT)
	awaitChild(n.t, n.oldMaster)
	n.oldMaster = 0
	n.wantHealthy()
}

// rollBack has the old master serve again, and ends the new one with sig.
func (n *nginx) rollBack(sig unix.Signal) {
	n.t.Helper()
	n.signal(n.oldMaster, unix.SIGHUP)
	rig.Eventually(n.t, "the old master's worker", func() bool { return len(n.workers(n.oldMaster)) > 0 })
	n.wantHealthy()
	for _, pid := range append([]int{n.master}, n.workers(n.master)...) {
		_ = unix.Kill(pid, sig) // A worker of the last config may have exited by now.
	}
	n.master, n.oldMaster = n.oldMaster, 0
	rig.Eventually(n.t, "the old master's pid file to be back", func() bool { return pidInFile(n.pidFile) == n.master })
	n.wantHealthy()
}

func (n *nginx) signal(pid int, sig unix.Signal) {
	n.t.Helper()
	rig.Must(n.t, unix.Kill(pid, sig))
}

func (n *nginx) workers(master int) (pids []int) {
	n.t.Helper()
	entries, err := os.ReadDir("/proc")
	rig.Must(n.t, err)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && process.Inspect(pid).Parent == master {
			pids = append(pids, pid)
		}
	}
	// A new master is a child of the old one.
	return slices.DeleteFunc(pids, func(pid int) bool { return pid == n.master })
}
