package plain

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestDaemonRewritesItsPIDThroughAnOpenDescriptor(t *testing.T) {
	t.Parallel()
	cli, parent, daemon := rig.NewCLI(t), rig.StartOwner(t), rig.StartOwner(t)
	path := suite.Put(t, cli.Path("run/app.pid"), suite.PIDLine(parent.Identity))
	file, err := os.OpenFile(path, os.O_WRONLY, 0) // the daemon's, from before the fork
	rig.Must(t, err)
	defer file.Close()
	w := cli.Watch("pidfile=~/run")
	parent.Exit()
	suite.WantText(t, w.Expect(rig.Unknown, path).Message, "open")
	suite.WantRow(t, cli, path, "unknown", "pidfile=~/run")
	suite.WantStory(t, cli.Sweep("pidfile=~/run").Exits(0).Events(), path, suite.UnknownInUse)
	_, err = fmt.Fprintf(file, "%10d\n", daemon.PID)
	rig.Must(t, err)
	rig.Must(t, file.Close())
	suite.WantRow(t, cli, path, "alive", "pidfile=~/run")
	daemon.Kill()
	if e := w.Expect(rig.Reclaimed, path); e.Process.PID != daemon.PID {
		t.Errorf("want owner %d, got %v", daemon.PID, e)
	}
}

// The confirmed owner's exit says nothing of a version that is written after it.
func TestRecordRewrittenAfterItsOwnersExit(t *testing.T) {
	t.Parallel()
	cli, parent, child := rig.NewCLI(t), rig.StartOwner(t), rig.StartOwner(t)
	suite.Configure(t, cli, `[format.pair]
kind = "file"
match = ["*.pid"]
pid = { line = 1 }
start = { line = 2, unit = "prefixed" }
command.pid = { line = 3 }`+suite.Source("pair", "~/run", `grace = "0s"`)+suite.Source("prime-agent", "~/run"))
	text := suite.PIDLine(parent.Identity) + parent.Fingerprint + "\n"
	path := suite.Put(t, cli.Path("run/app.pid"), text)
	dir := rig.MakeFolder(t, cli.Path("run"))
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	rig.Must(t, err)
	w := cli.Watch()
	parent.Kill()
	rig.Must(t, file.Truncate(0))
	suite.CatchUp(t, w, dir)
	_, err = file.WriteString(text + suite.PIDLine(child.Identity))
	rig.Must(t, errors.Join(err, file.Close()))
	suite.CatchUp(t, w, dir)
	suite.WantRow(t, cli, path, "alive")
	child.Kill()
	w.Expect(rig.Reclaimed, path)
}

// An open that has looked the name up before our rename ends in the tombstone.
// A descriptor that grants no access yet stands for it.
func TestLateWriteIntoATombstoneGetsItsNameBack(t *testing.T) {
	t.Parallel()
	cli, owner, successor := rig.NewCLI(t), rig.StartOwner(t), rig.StartOwner(t)
	path := suite.Put(t, cli.Path("run/app.pid"), suite.PIDLine(owner.Identity))
	found, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	rig.Must(t, err)
	defer unix.Close(found)
	w := cli.Watch("pidfile=~/run")
	w.HangUp() // so that the tombstone stays
	owner.Kill()
	rig.Eventually(t, "the name to be free", func() bool { return !rig.Exists(path) })
	rig.Must(t, os.WriteFile(fmt.Sprint("/proc/self/fd/", found), []byte(suite.PIDLine(successor.Identity)), 0))
	rig.Eventually(t, "the record to be back", func() bool { return rig.Exists(path) })
	suite.WantRow(t, cli, path, "alive", "pidfile=~/run")
}

// A program may keep its guard file open for good, and lock it only for a change.
func TestGuardThatIsOpenButNotLocked(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := suite.Put(t, cli.Path(".hermes/gateway.pid"), suite.PIDLine(rig.DeadOwner(t)))
	guard, err := os.Create(cli.Path(".hermes/gateway.lock"))
	rig.Must(t, err)
	defer guard.Close()
	suite.WantReclaimed(t, cli.Sweep("hermes").Exits(0).Events(), path, suite.ReclaimedMissing)
}

func TestRecordThatIsItsOwnGuard(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	suite.Configure(t, cli, "[format.mine]\nkind = 'file'\nmatch = ['*.pid']\npid = { line = 1 }\nguard = { kind = 'flock', name = '{name}' }"+suite.Source("mine", "~/run"))
	path := suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(rig.DeadOwner(t)))
	suite.WantReclaimed(t, cli.Sweep().Exits(0).Events(), path, suite.ReclaimedMissing)
}

func TestFIFOIsNeverOpened(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	suite.Put(t, cli.Path("run/gateway.pid"), suite.PIDLine(rig.DeadOwner(t)))
	rig.MakeFolder(t, cli.Path("run/a.lock"))
	opens, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	rig.Must(t, err)
	defer unix.Close(opens)
	for _, name := range []string{"run/a.pid", "run/a.lock/owner.json", "run/gateway.lock", "run/global.db", ".git"} {
		rig.Must(t, unix.Mkfifo(cli.Path(name), 0o600))
		_, err := unix.InotifyAddWatch(opens, cli.Path(name), unix.IN_OPEN)
		rig.Must(t, err)
	}
	sources := []string{"pidfile=~/run/a.pid", "prime-agent=~/run", "hermes=~/run", "codev=~/run/global.db", "entire"}
	cli.Status(sources...)
	cli.Explain(cli.Path("run/a.pid")).Exits(0)
	suite.WantStory(t, cli.Sweep(sources...).Events(), cli.Path("run/a.pid"), suite.Unreadable)
	if n, _ := unix.Read(opens, make([]byte, 4096)); n > 0 {
		t.Error("a FIFO was opened, which wakes its waiting writer")
	}
}
