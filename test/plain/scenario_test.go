package plain

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestScenario05ActiveStateOfAKilledAgent(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t).Vouching(), rig.StartOwner(t)
	path := cli.Path(".git/entire-sessions/s.json")
	writeEntire(t, path, owner.Identity)
	w := cli.Watch()
	owner.Kill()
	suite.WantText(t, w.Expect(rig.Stale, path).Message, "entire doctor")
	rig.Must(t, os.Chmod(path, 0o600)) // A nudge that changes nothing.
	later := cli.Path(".git/entire-sessions/later.json")
	writeEntire(t, later, rig.DeadOwner(t))
	w.Expect(rig.Stale, later)
	suite.WantStory(t, w.Stop(), path, staleExited)
	suite.WantKept(t, path)
}

func TestScenario06StateWithNoOwnerOrAnotherHosts(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	cli.PidSpace = ""
	ownerless := suite.Put(t, cli.Path(".git/entire-sessions/a.json"), `{"session_id":"a","phase":"active"}`)
	foreign := suite.Put(t, cli.Path(".git/entire-sessions/b.json"), suite.EntireState("active", rig.DeadOwner(t), "another-box", ""))
	defer rig.Untouched(t, suite.Backdate(t, cli.Path(".git"), 2*time.Hour))()
	events := cli.Sweep().Exits(0).Events()
	suite.WantStory(t, events, ownerless, suite.Unreadable)
	suite.WantStory(t, events, foreign, "lease-unknown other-host")

	suite.Configure(t, cli, suite.Source("entire", "~/.git/entire-sessions", `expire_unknown_after = "1h"`))
	events = cli.Sweep().Exits(0).Events()
	suite.WantStory(t, events, ownerless, "lease-stale expired")
	suite.WantStory(t, events, foreign, "lease-stale expired")
}

func TestScenario07LauncherExitsBeforeItsAgent(t *testing.T) {
	t.Parallel()
	cli, launcher, agent := rig.NewCLI(t), rig.StartOwner(t), rig.StartOwner(t)
	path := suite.Put(t, cli.Path(".claude/agentctl/sessions/s.json"), fmt.Sprintf(`{"wrapperPid":%d,"pid":%d}`, launcher.PID, agent.PID))
	launcher.Exit()
	suite.WantGoesWith(t, cli, path, agent.Kill)
}

func TestScenario08OldMetadataOfALiveOwner(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := suite.Put(t, cli.Path(".claude/agentctl/sessions/s.json"), fmt.Sprintf(`{"pid":%d}`, owner.PID))
	suite.WantText(t, cli.Explain(path).Exits(0).Stdout, "alive", "unconfirmed")
	suite.WantGoesWith(t, cli, path, owner.Kill)
}

func TestScenario09PIDOnlyInTheName(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	suite.Configure(t, cli, `[format.inuse]
kind = "file"
match = ["inuse.*.lock"]
pid = { name = '^inuse\.(\d+)\.lock$' }`+suite.Source("inuse", "~/.cache/tool/*"))
	suite.WantGoesWith(t, cli, suite.Put(t, cli.Path(fmt.Sprintf(".cache/tool/s/inuse.%d.lock", owner.PID)), ""), owner.Kill)
}

func TestScenario16KilledBetweenCreateAndWrite(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	paths := []string{suite.Put(t, cli.Path("run/a.pid"), ""), rig.MakeFolder(t, cli.Path("run/a.lock")).Path}
	suite.Backdate(t, cli.Path("run"), time.Hour)
	suite.Configure(t, cli, suite.Source("pidfile", "~/run")+suite.Source("prime-agent", "~/run"))
	w := cli.Watch()
	suite.CatchUp(t, w, rig.MakeFolder(t, cli.Path("run")))
	watched := w.Stop()
	suite.WantKept(t, paths...)

	const expiry = `expire_unknown_after = "30m"`
	suite.Configure(t, cli, suite.Source("pidfile", "~/run", expiry)+suite.Source("prime-agent", "~/run", expiry))
	swept := cli.Sweep().Exits(0).Events()
	for _, path := range paths {
		suite.WantStory(t, watched, path, suite.Unreadable)
		suite.WantReclaimed(t, swept, path, expired)
	}
}

func TestScenario20DaemonForgetsToRelease(t *testing.T) {
	t.Parallel()
	cli, dir, owner := rig.NewCLI(t), rig.NewFolder(t), rig.StartOwner(t)
	if owner.Fingerprint == "" {
		t.Skip("only an exact fingerprint lets a new process stand for an old one")
	}
	taken := time.Now().Add(-28 * time.Hour)
	lease := dir.Publish("session", rig.Record(owner.Identity, taken))
	lease.Backdate(taken)
	suite.Configure(t, cli, suite.Source("prime-agent", dir.Path, `expire_unknown_after = "1h"`))
	suite.WantText(t, cli.Status().Exits(0).Stdout, "alive", "28h")
	suite.WantGoesWith(t, cli, lease.Path, owner.Kill)
}

// The record's host is all that tells: the folder is local here.
func TestScenario25OwnerOnAnotherLoginNode(t *testing.T) {
	t.Parallel()
	notOnWindows(t, "Chromium has no such lock there")
	cli := rig.NewCLI(t).VouchingOnWindows()
	cli.PidSpace = ""
	path := suite.PutLink(t, cli.Path("profile/SingletonLock"), fmt.Sprint("login-node-2-", rig.DeadOwner(t).PID))
	suite.WantStory(t, cli.Sweep("chromium=~/profile").Exits(0).Events(), path, "lease-unknown other-host")
	suite.WantKept(t, path)
}

func TestScenario28PIDRewrittenAfterAFork(t *testing.T) {
	t.Parallel()
	cli, parent, daemon := rig.NewCLI(t), rig.StartOwner(t), rig.StartOwner(t)
	suite.Configure(t, cli, suite.Source("pidfile", "~/run", `grace = "1500ms"`)+suite.Source("pidfile", "~/prompt", `grace = "0s"`))
	path := suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(parent.Identity))
	control := suite.Put(t, cli.Path("run/never-rewritten.pid"), suite.PIDLine(parent.Identity))
	prompt := suite.Put(t, cli.Path("prompt/a.pid"), suite.PIDLine(parent.Identity))
	w := cli.Watch()
	parent.Exit()
	w.Expect(rig.Reclaimed, prompt) // The exit has been heard.
	suite.Put(t, path, suite.PIDLine(daemon.Identity))
	w.Expect(rig.Reclaimed, control)
	suite.WantStory(t, w.Stop(), path)
	suite.WantRow(t, cli, path, "alive")
}

func TestScenario32PostmasterPID(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t).VouchingOnWindows()
	path := suite.Put(t, cli.Path("pg/postmaster.pid"), suite.PIDLine(rig.DeadOwner(t))+"/var/lib/pg\n1893553445\n5432\n")
	defer rig.Untouched(t, cli.Home)()
	for _, place := range []string{path, filepath.Dir(path)} {
		events := cli.Sweep("pidfile=" + place).Exits(0).Events()
		suite.WantStory(t, events, path, staleMissing)
		suite.WantText(t, fmt.Sprint(events), "shared memory")
	}
	suite.WantText(t, cli.Explain(path).Exits(0).Stdout, "dead", "shared memory")
}
