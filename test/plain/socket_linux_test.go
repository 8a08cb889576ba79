package plain

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// The numbers in these tests' names are those of the table in docs/internals/ownerless.md.

func init() {
	// bind=PATH binds a socket without listening, and the other steps act on that socket.
	var fd int
	suite.HelperSteps["bind"] = func(path string) (err error) {
		if fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0); err != nil {
			return err
		}
		return unix.Bind(fd, &unix.SockaddrUnix{Name: path})
	}
	suite.HelperSteps["listen"] = func(string) error { return unix.Listen(fd, 1) }
	suite.HelperSteps["unbind"] = func(string) error { return unix.Close(fd) }
	suite.HelperSteps["accept"] = func(string) error { _, _, err := unix.Accept(fd); return err }
	suite.HelperSteps["read-line"] = func(string) error { _, err := fmt.Scanln(); return err }
}

// startServer runs helper steps in the CLI's home, and returns once the socket is bound.
func startServer(t *testing.T, cli *rig.CLI, path string, steps ...string) *rig.Job {
	t.Helper()
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	cmd := suite.ChildHelper(append([]string{"bind=" + path, "say=bound"}, steps...)...)
	cmd.Dir = cli.Home
	job := rig.StartJob(t, cmd)
	job.Line()
	return job
}

// freeAnother shows that the sidecar has had time to act.
func freeAnother(t *testing.T, cli *rig.CLI, w *rig.Watch) {
	t.Helper()
	path := cli.Path(rand.Text()[:8])
	server := startServer(t, cli, path, "stay")
	suite.AwaitPinned(t, w, server.Pid)
	server.Kill()
	w.Expect(rig.Reclaimed, path)
}

func TestSocketGoesWithItsServer(t *testing.T) {
	t.Parallel()
	cli := suite.CLIOn(t, "pidfd")
	runtimeFolder := rig.TempDir(t)
	cli.Env = []string{"XDG_RUNTIME_DIR=" + runtimeFolder}
	early := startServer(t, cli, cli.Path("early.sock"), "listen", "stay")
	w := cli.Watch()
	servers := map[string]*rig.Job{cli.Path("early.sock"): early}
	for _, path := range []string{cli.Path("a.sock"), cli.Path("tmp/b"), cli.Path("tmp/sockets/puma.sock"), cli.Temp + "/c.sock", runtimeFolder + "/d.sock"} {
		servers[path] = startServer(t, cli, path, "listen", "stay")
	}
	elsewhere := cli.Path("src/e.sock")
	startServer(t, cli, elsewhere, "stay").Kill()
	for path, server := range servers {
		suite.AwaitPinned(t, w, server.Pid)
		suite.WantRow(t, cli, path, "alive")
		server.Kill()
		if e := w.Expect(rig.Reclaimed, path); e.Process.PID != server.Pid || e.Lease.KnownBy != "bound-socket" || e.Lease.Source != "socket" {
			t.Errorf("want the server %d, and how it was known, got %v", server.Pid, e)
		}
		startServer(t, cli, path, "stay")
	}
	suite.WantKept(t, elsewhere)
}

func TestSocket25IsKeptAndItsServerNoticesNothing(t *testing.T) {
	t.Parallel()
	cli := suite.CLIOn(t, "pidfd")
	w := cli.Watch()
	paths := []string{cli.Path("bound.sock"), cli.Path("listening.sock")}
	startServer(t, cli, paths[0], "stay")
	listener := startServer(t, cli, paths[1], "listen", "accept", "say=accepted", "stay")
	cli.Sweep("socket=" + cli.Home).Exits(0)
	freeAnother(t, cli, w)
	for _, path := range paths {
		suite.Free(cli, "--yes", path).Exits(1)
		suite.WantStory(t, w.Events(), path)
	}
	suite.WantKept(t, paths...)
	if said := listener.Stdout(); said != "bound\n" {
		t.Errorf("the server says %q", said)
	}
}

// Each bind has a moment at which its file exists and its socket is not yet bound.
func TestSocket26IsKeptWhileItIsBeingBound(t *testing.T) {
	t.Parallel()
	cli := suite.CLIOn(t, "pidfd")
	w := cli.Watch("socket=" + cli.Home)
	for i := range 200 {
		listener, err := net.Listen("unix", cli.Path(fmt.Sprint(i)))
		rig.Must(t, err)
		defer listener.Close()
	}
	freeAnother(t, cli, w)
	if events := w.Stop(); events.Count(rig.Reclaimed, "") != 1 || events.Count(rig.Stale, "") > 0 {
		t.Errorf("want only the last socket freed, got %v", events)
	}
}

func TestSocket27PassesToAChild(t *testing.T) {
	t.Parallel()
	cli := suite.CLIOn(t, "pidfd")
	w, path := cli.Watch(), cli.Path("a.sock")
	parent := startServer(t, cli, path, append([]string{"listen", "read-line", "spawn"}, suite.HelperCommand("pid", "stay")...)...)
	suite.AwaitPinned(t, w, parent.Pid)
	parent.Send("\n")
	child, err := strconv.Atoi(parent.Line())
	rig.Must(t, err)
	parent.Kill()
	suite.AwaitPinned(t, w, child)
	suite.WantKept(t, path)
	parent.CloseStdin()
	w.Expect(rig.Reclaimed, path)
}

func TestSocket28StaysWhileItsServerShutsDown(t *testing.T) {
	t.Parallel()
	cli := suite.CLIOn(t, "pidfd")
	w, path := cli.Watch(), cli.Path("a.sock")
	server := startServer(t, cli, path, "listen", "read-line", "unbind", "say=closed", "stay")
	suite.AwaitPinned(t, w, server.Pid)
	suite.AwaitFiledNotes(t, cli, 1)
	server.Send("\n")
	server.Line()
	freeAnother(t, cli, w)
	cli.Sweep().Exits(0)
	suite.WantText(t, suite.Free(cli, "--yes", path).Exits(1).Stderr, fmt.Sprint("pid ", server.Pid))
	suite.WantKept(t, path)

	// Its note frees it with no sidecar running.
	w.Stop()
	server.Kill()
	suite.WantReclaimed(t, cli.Sweep().Exits(0).Events(), path, suite.ReclaimedMissing)
}

// A VM's socket in a shared folder looks like any that we never saw bound.
func TestSocket30ThatWeNeverSawGoesOnlyWhereItIsNamed(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path, file := cli.Path("tmp/a.sock"), suite.Put(t, cli.Path("tmp/notes"), "")
	startServer(t, cli, path, "stay").Kill()
	for _, sources := range [][]string{nil, {"socket"}, {path}} {
		suite.WantText(t, fmt.Sprint(cli.Sweep(sources...).Exits(0).Events().Matching(rig.Stale, path)), "leasereap free")
	}
	suite.WantText(t, suite.Free(cli, path).Exits(1).Stderr, "--yes")
	suite.WantKept(t, path)

	cli.Run(suite.Around([]string{"run", "socket=" + cli.Path("tmp")}, "bind="+path)...).Exits(0)
	suite.WantKept(t, file)
}

func TestSocket30ThatReplacesOneWeSawStays(t *testing.T) {
	t.Parallel()
	cli := suite.CLIOn(t, "pidfd")
	w, path, unseen := cli.Watch(), cli.Path("two  spaces"), cli.Path("src/b")
	suite.AwaitPinned(t, w, startServer(t, cli, path, "stay").Pid)
	startServer(t, cli, unseen, "stay").Kill()
	rig.Must(t, os.Rename(unseen, path))
	w.Expect(rig.Stale, path)
	suite.WantKept(t, path)
}
