package plain

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestDeclaredFormats(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		format string
		write  writer
	}{
		"file by JSON": {`kind = "file"
pid = { json = "owners.0.pid" }
fields.job = { json = "job" }`, func(t *testing.T, path string, owner rig.Identity) {
			suite.Put(t, path, fmt.Sprintf(`{"owners":[{"pid":%d}],"job":"build","token":"%st"}`, owner.PID, rig.Secret))
		}},
		"directory by line": {`kind = "directory"
record = "info"
contents = ["*.log"]
pid = { line = 2, pattern = 'pid=(\d+)' }
fields.job = { line = 1 }`, func(t *testing.T, path string, owner rig.Identity) {
			suite.Put(t, filepath.Join(path, "info"), fmt.Sprintf("build\npid=%d\n%st\n", owner.PID, rig.Secret))
			suite.Put(t, filepath.Join(path, "out.log"), "")
		}},
		"symlink": {`kind = "symlink"
pid = { link = ':(\d+)$' }
fields.job = { link = '^(\w+):' }`, func(t *testing.T, path string, owner rig.Identity) {
			notOnWindows(t, "a symlink takes a privilege")
			suite.PutLink(t, path, fmt.Sprint("build:", owner.PID))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, owner := rig.NewCLI(t).VouchingOnWindows(), rig.StartOwner(t)
			suite.Configure(t, cli, "[format.mine]\nmatch = ['*.claim']\nexclude = ['not*']\n"+c.format+suite.Source("mine", "~/run", `name = "jobs"`))
			path := cli.Path("run/a.claim")
			c.write(t, path, owner.Identity)
			c.write(t, cli.Path("run/not.claim"), rig.DeadOwner(t))
			suite.WantText(t, cli.Explain(path).Exits(0).Stdout, "alive", "job: build")
			if e := suite.WantGoesWith(t, cli, path, owner.Kill); e.Lease.Source != "jobs" || !maps.Equal(e.Lease.Fields, map[string]string{"job": "build"}) {
				t.Errorf("want the source's name and its one field, got %v", e)
			}
			if left := rig.MakeFolder(t, cli.Path("run")).Names(); runtime.GOOS != "windows" && !slices.Equal(left, []string{"not.claim"}) {
				t.Errorf("the folder holds %q", left)
			}
		})
	}
}

// wantGuardRespected checks that a reclaim waits for the guard that take holds.
func wantGuardRespected(t *testing.T, guard string, take func(path string) (drop func())) (guardPath string) {
	t.Helper()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	suite.Configure(t, cli, "[format.mine]\nkind = 'file'\nmatch = ['*.pid']\npid = { line = 1 }\nguard = "+guard+suite.Source("mine", "~/run"))
	path := suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(owner.Identity))
	other := suite.Put(t, cli.Path("run/b.pid"), suite.PIDLine(owner.Identity))
	alsoBlocked := map[string]func(){}
	for _, name := range []string{"run/c.pid", "run/d.pid"} {
		blocked := suite.Put(t, cli.Path(name), suite.PIDLine(owner.Identity))
		alsoBlocked[blocked] = take(blocked + ".guard")
	}
	w := cli.Watch()
	drop := take(path + ".guard")
	owner.Kill()
	w.Expect(rig.Reclaimed, other)
	// It takes a retry to free these, so path has had its retry too.
	for blocked, unblock := range alsoBlocked {
		unblock()
		w.Expect(rig.Reclaimed, blocked)
	}
	suite.WantKept(t, path)
	drop()
	w.Expect(rig.Reclaimed, path)
	suite.WantReclaimed(t, w.Stop(), path, suite.ReclaimedExited)
	if rig.Exists(other + ".guard") {
		t.Error("a guard of our making is left")
	}
	return path + ".guard"
}

// A copy may keep its template's mtime, which is older than the owner.
func TestDirectoryIsAsYoungAsItsLastChange(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	lease := cli.Path(fmt.Sprint("jobs/job.", rig.StartOwner(t).PID))
	suite.Backdate(t, suite.Put(t, filepath.Join(lease, "info"), "template"), 30*24*time.Hour)
	suite.Configure(t, cli, `[format.job]
kind = "directory"
match = ["job.*"]
record = "info"
atomic = true
pid = { name = '^job\.(\d+)$' }
`+suite.Source("job", cli.Path("jobs")))
	suite.WantRow(t, cli, lease, "alive")
	cli.Sweep().Exits(0)
	suite.WantKept(t, lease)
}

func TestDeclaredMkdirGuard(t *testing.T) {
	t.Parallel()
	wantGuardRespected(t, `{ kind = "mkdir", name = "{name}.guard" }`, func(path string) func() {
		rig.Must(t, os.Mkdir(path, 0o700))
		return func() { rig.Must(t, os.Remove(path)) }
	})
}

func TestGlobMatchesLater(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t).Vouching(), suite.PIDLine(rig.DeadOwner(t))
	suite.Configure(t, cli, suite.Source("pidfile", "~/apps/*/run"))
	w := cli.Watch()
	outside := suite.Put(t, cli.Path("apps/first/lib/a.pid"), dead)
	for _, app := range []string{"first", "second"} {
		w.Expect(rig.Reclaimed, suite.Put(t, cli.Path("apps/"+app+"/run/a.pid"), dead))
	}
	suite.WantKept(t, outside)
}

func TestGraceCountsFromTheExitOrTheLastWrite(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t).VouchingOnWindows(), rig.StartOwner(t)
	suite.Configure(t, cli, suite.Source("pidfile", "~/short", `grace = "500ms"`)+suite.Source("pidfile", "~/long", `grace = "1h"`))
	watched := suite.Put(t, cli.Path("short/a.pid"), suite.PIDLine(owner.Identity))
	fresh := suite.Put(t, cli.Path("long/fresh.pid"), suite.PIDLine(rig.DeadOwner(t)))
	old := suite.Backdate(t, suite.Put(t, cli.Path("long/old.pid"), suite.PIDLine(rig.DeadOwner(t))), 2*time.Hour)
	w := cli.Watch()
	killed := time.Now()
	owner.Kill()
	if waited := w.Expect(rig.Reclaimed, watched).Timestamp.Sub(killed); waited < 480*time.Millisecond {
		t.Errorf("reclaimed only %v after the exit", waited)
	}
	suite.WantReclaimed(t, w.Stop(), old, suite.ReclaimedMissing)
	suite.WantKept(t, fresh)
}

func TestEveryPresetPrintsAsAValidConfig(t *testing.T) {
	t.Parallel()
	cli, config := rig.NewCLI(t).VouchingOnWindows(), ""
	listed := cli.Run("formats").Exits(0).Stdout
	sampled := sampledPresets(t)
	for _, name := range formats.Presets() {
		watched := "by default"
		if slices.Contains(sampled, name) && suite.LoadSample(t, name).Named {
			watched = "when named"
		}
		if !regexp.MustCompile(`(?m)^` + name + ` +` + watched).MatchString(listed) {
			t.Errorf("%s is not listed as watched %s", name, watched)
		}
		config += strings.ReplaceAll(cli.Run("formats", name).Exits(0).Stdout, "[format.", "[format.my-")
	}
	file := suite.Configure(t, cli, config+suite.Source("my-pidfile", "~/run"))
	suite.WantText(t, cli.Run("config", "check").Exits(0).Stdout, file, "valid", "my-pidfile", cli.Path("run"))
	suite.WantText(t, cli.Run("formats").Exits(0).Stdout, "my-codev")
	path := suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(rig.DeadOwner(t)))
	suite.WantReclaimed(t, cli.Sweep().Exits(0).Events(), path, suite.ReclaimedMissing)
	suite.WantText(t, cli.Run("formats", "pidfiel").Exits(2).Stderr, "pidfiel", "pidfile")
}

func TestReload(t *testing.T) {
	t.Parallel()
	notOnWindows(t, "there is no SIGHUP")
	cli, first, second := rig.NewCLI(t), rig.StartOwner(t), rig.StartOwner(t)
	record := func(name string, owner *rig.Owner) string {
		return suite.Put(t, cli.Path(name), suite.PIDLine(owner.Identity))
	}
	early, dropped := record("dropped/early.pid", first), record("dropped/a.pid", second)
	added, stays, reported := record("added/a.pid", second), record("stays/a.pid", second), record("reports/a.pid", first)
	both := suite.Source("pidfile", "~/stays") + suite.Source("pidfile", "~/reports", `action = "report"`)
	file := suite.Configure(t, cli, both+suite.Source("pidfile", "~/dropped"))
	w := cli.Watch()

	suite.Configure(t, cli, suite.Source("pidfile", "~/dropped", `action = "delete"`))
	suite.WantText(t, w.Reload(), "not reloaded", file, "action")
	suite.WantText(t, w.Expect(rig.ReloadFailed, "").Error.Message, file, "action")
	first.Kill()
	w.Expect(rig.Reclaimed, early)
	w.Expect(rig.Stale, reported)

	suite.Configure(t, cli, both+suite.Source("pidfile", "~/added"))
	suite.WantText(t, w.Reload(), "leasereap: reloaded")
	second.Kill()
	w.Expect(rig.Reclaimed, added)
	w.Expect(rig.Reclaimed, stays)
	events := w.Stop()
	suite.WantReclaimed(t, events, stays, suite.ReclaimedExited)
	suite.WantStory(t, events, reported, staleExited)
	suite.WantKept(t, dropped, reported)
}
