//go:build rig

package programs

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// privateMachine gives an isolated test an empty /tmp and no network, and
// returns a CLI that works there.
func privateMachine(t *testing.T) *rig.CLI {
	t.Helper()
	binary, err := os.ReadFile(rig.Binary(t)) // The mount may hide it.
	rig.Must(t, err)
	suite.Unshare(t, unix.CLONE_NEWNET|unix.CLONE_NEWIPC)
	rig.Mount(t, "tmpfs", "/tmp", "tmpfs", 0, "")
	t.Setenv("TMPDIR", "/tmp")
	cli := rig.NewCLI(t)
	cli.Program = []string{"/tmp/leasereap"}
	rig.Must(t, os.WriteFile(cli.Program[0], binary, 0o755))
	return cli
}

// startProgram runs a real program until kill is called or the test ends.
func startProgram(t *testing.T, cli *rig.CLI, name string, args ...string) (pid int, kill func()) {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Stderr = []string{"HOME=" + cli.Home, "PATH=" + os.Getenv("PATH")}, os.Stderr
	rig.Must(t, cmd.Start())
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	return cmd.Process.Pid, kill
}

func TestProgramXvfb(t *testing.T) {
	rig.Need(t, "Xvfb")
	rig.Isolate(t, func() {
		cli := privateMachine(t)
		if keymaps := "/var/lib/xkb"; rig.Exists(keymaps) { // The server compiles one there.
			rig.Mount(t, "tmpfs", keymaps, "tmpfs", 0, "")
		}
		const socket = "/tmp/.X11-unix/X99"
		pid, kill := startProgram(t, cli, "Xvfb", ":99", "-nolisten", "tcp")
		rig.Eventually(t, "the server to listen", func() bool { return rig.Exists(socket) })
		if e := suite.WantGoesWith(t, cli, "/tmp/.X99-lock", kill, "x11"); e.Process.PID != pid {
			t.Errorf("want owner %d, got %v", pid, e)
		}
		suite.WantKept(t, socket)
	})
}

func TestProgramChromium(t *testing.T) {
	rig.Need(t, "chromium")
	rig.Isolate(t, func() {
		cli := privateMachine(t)
		args := []string{
			"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
			"--disable-component-update", "--disable-sync", "--user-data-dir=" + cli.Path("profile"),
		}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox")
		}
		pid, kill := startProgram(t, cli, "chromium", append(args, "about:blank")...)
		cookie := cli.Path("profile/SingletonCookie")
		rig.Eventually(t, "the profile to be in use", func() bool { return rig.Exists(cookie) && rig.Exists(cli.Path("profile/Default")) })
		if e := suite.WantGoesWith(t, cli, cli.Path("profile/SingletonLock"), kill, "chromium=~/profile"); e.Process.PID != pid {
			t.Errorf("want owner %d, got %v", pid, e)
		}
		suite.WantKept(t, cookie, cli.Path("profile/SingletonSocket"))
	})
}

func TestProgramSQLiteWritesThroughout(t *testing.T) {
	rig.Need(t, "sqlite3")
	cli, db := suite.NewCodevDB(t, "0s")
	db.Insert("live", "shell", rig.StartOwner(t).PID, time.Now())
	owners := make([]*rig.Owner, 40)
	for i := range owners {
		owners[i] = rig.StartOwner(t)
		db.Insert(fmt.Sprint(i), "builder", owners[i].PID, time.Now())
	}
	rig.Must(t, db.Close())
	sqlite := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "sqlite3", append([]string{"-init", os.DevNull, "-bail", "-cmd", ".timeout 5000", db.Path}, args...)...)
		cmd.Stderr = os.Stderr
		return cmd
	}
	program := sqlite()
	in, err := program.StdinPipe()
	rig.Must(t, err)
	out, err := program.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, program.Start())
	replies, writes := bufio.NewScanner(out), 0

	w := cli.Watch()
	for i, owner := range owners {
		owner.SendKill()
		rig.Eventually(t, "the row to go", func() bool {
			// The batch runs on while the sidecar deletes; -bail ends the program at a failed write.
			const batch = 10
			fmt.Fprintln(in, strings.Repeat("INSERT INTO notes VALUES (1);", batch), "SELECT 1;")
			writes += batch
			if !replies.Scan() {
				t.Fatal("a write failed")
			}
			return len(suite.OnRow(w.Events(), fmt.Sprint(i))) > 0
		})
	}
	rig.Must(t, in.Close())
	rig.Must(t, program.Wait())
	suite.WantStory(t, w.Stop(), db.Path, slices.Repeat([]string{suite.ReclaimedExited}, len(owners))...)
	got, err := sqlite("PRAGMA integrity_check; PRAGMA journal_mode; SELECT count(*) FROM notes; SELECT id FROM terminal_sessions").Output()
	if want := fmt.Sprintf("ok\nwal\n%d\nlive\n", writes); err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

// FUSE stands for NFS: both are filesystems that another machine may write.
func TestProgramScenario25HomeOnARemoteMount(t *testing.T) {
	rig.Need(t, "bindfs")
	if !rig.Exists("/dev/fuse") {
		rig.Lacking(t, "/dev/fuse")
	}
	rig.Isolate(t, func() {
		cli := rig.NewCLI(t)
		suite.Put(t, cli.Path("export/a.pid"), suite.PIDLine(rig.DeadOwner(t)))
		mount := rig.MakeFolder(t, cli.Path("mount")).Path
		path := filepath.Join(mount, "a.pid")
		startProgram(t, cli, "bindfs", "-f", cli.Path("export"), mount)
		rig.Eventually(t, "the mount", func() bool { return rig.Exists(path) })
		cli.PidSpace = ""
		suite.WantStory(t, cli.Sweep("pidfile="+mount).Exits(0).Events(), path, "lease-unknown shared-volume")
		suite.WantKept(t, path)

		suite.Configure(t, cli, suite.Source("pidfile", mount, `pid_space = "shared"`))
		suite.WantReclaimed(t, cli.Sweep().Exits(0).Events(), path, suite.ReclaimedMissing)
	})
}
