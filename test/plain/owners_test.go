package plain

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestRecordGoesWithTheLastOfItsOwners(t *testing.T) {
	t.Parallel()
	const pair = `[format.pair]
kind = "file"
match = ["workers.pid"]
pid = { line = 1 }
start = { line = 2, unit = "prefixed" }
command.pid = { line = 3 }
`
	for format, text := range map[string]func(first, second rig.Identity) string{
		"pidfile": func(first, second rig.Identity) string {
			return suite.PIDLine(first) + suite.PIDLine(rig.DeadOwner(t)) + "\n# workers in /srv\n0\n\ufeff" + fmt.Sprint(second.PID, " # web\n")
		},
		"pair": func(first, second rig.Identity) string {
			return suite.PIDLine(first) + first.Fingerprint + "\n" + suite.PIDLine(second)
		},
	} {
		for _, last := range []int{0, 1} {
			t.Run(fmt.Sprint(format, ", owner ", last+1, " stays"), func(t *testing.T) {
				t.Parallel()
				cli, owners := rig.NewCLI(t).VouchingOnWindows(), []*rig.Owner{rig.StartOwner(t), rig.StartOwner(t)}
				suite.Configure(t, cli, pair+suite.Source(format, "~/run", `grace = "0s"`)+suite.Source("prime-agent", "~/run"))
				path := suite.Put(t, cli.Path("run/workers.pid"), text(owners[0].Identity, owners[1].Identity))
				w := cli.Watch()
				owners[1-last].Kill()
				suite.CatchUp(t, w, rig.MakeFolder(t, cli.Path("run")))
				suite.WantStory(t, cli.Sweep().Exits(0).Events(), path)
				suite.WantRow(t, cli, path, "alive")
				owners[last].Kill()
				w.Expect(rig.Reclaimed, path)
				suite.WantReclaimed(t, w.Stop(), path, suite.ReclaimedExited)
			})
		}
	}
}

func TestPidfileReadsJSONAndQuotes(t *testing.T) {
	t.Parallel()
	cli, live, dead := rig.NewCLI(t).VouchingOnWindows(), rig.StartOwner(t).PID, rig.DeadOwner(t).PID
	var kept, freed []string
	for i, text := range []string{`{"pid": %d}`, "{\n  \"port\": 1,\n  \"pid\": \"%d\"\n}\n", `"%d"`, "'%d'\n", `{"pid":%d,"hostname":"` + suite.Hostname(t) + `"}`} {
		kept = append(kept, suite.Put(t, cli.Path(fmt.Sprint("run/live", i, ".pid")), fmt.Sprintf(text, live)))
		freed = append(freed, suite.Put(t, cli.Path(fmt.Sprint("run/dead", i, ".pid")), fmt.Sprintf(text, dead)))
	}
	events := cli.Sweep("pidfile=~/run").Exits(0).Events()
	for i := range kept {
		suite.WantRow(t, cli, kept[i], "alive", "pidfile=~/run")
		suite.WantReclaimed(t, events, freed[i], suite.ReclaimedMissing)
	}
	cli.PidSpace = ""
	for _, key := range []string{"host", "hostname"} {
		path := suite.Put(t, cli.Path("run/elsewhere.pid"), fmt.Sprintf(`{"pid":%d,%q:"another-box"}`, dead, key))
		suite.WantStory(t, cli.Sweep("pidfile=~/run").Exits(0).Events(), path, "lease-unknown other-host")
	}
}

func TestScenario37ExpirySparesWhateverNamesALiveProcess(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	cli.PidSpace = ""
	suite.Configure(t, cli, suite.Source("pidfile", "~/run", `expire_unknown_after = "1ms"`))
	var paths []string
	for i, text := range []string{`{"version":1,"pid": %d, "sta`, `{"processId":%d}`, `{"pids":[2147483644, %d]}`, "pid=%d\n", "%d 1893553445 box\n", `{"pid":%d,"host":"renamed"}`} {
		paths = append(paths, suite.Put(t, cli.Path(fmt.Sprint("run/", i, ".pid")), fmt.Sprintf(text, owner.PID)))
	}
	if runtime.GOOS != "windows" { // We follow no link, so it may lead to any pid.
		defer rig.Untouched(t, suite.PutLink(t, cli.Path("run/link.pid"), "elsewhere"))()
	}
	ownerless := suite.Put(t, cli.Path("run/ownerless.pid"), `{"version":1,"pi`)
	w := cli.Watch()
	w.Expect(rig.Reclaimed, ownerless)
	cli.Sweep().Exits(0)
	suite.WantKept(t, paths...)
	suite.WantText(t, cli.Explain(paths[0]).Exits(0).Stdout, fmt.Sprint("names the running process ", owner.PID))
	owner.Kill()
	for _, path := range paths {
		if e := w.Expect(rig.Reclaimed, path); e.Event.Reason != "expired" {
			t.Errorf("want it expired, got %v", e)
		}
	}
}

func TestExpirySparesTheTornRecordOfAWatchedOwner(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	suite.Configure(t, cli, suite.Source("pidfile", "~/run", `expire_unknown_after = "1ms"`))
	path := suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(owner.Identity))
	w := cli.Watch()
	suite.Put(t, path, "")
	suite.WantStory(t, rig.Events{w.Expect("", path)}, path, suite.Unreadable)
	suite.WantKept(t, path)
	owner.Kill()
	w.Expect(rig.Reclaimed, path)
	suite.WantStory(t, w.Stop(), path, suite.Unreadable, expired)
}

func TestUnguardedRecordLetsARestartGoFirst(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t).VouchingOnWindows(), rig.StartOwner(t)
	path := suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(owner.Identity))
	w := cli.Watch("pidfile=~/run")
	killed := time.Now()
	owner.Kill()
	if waited := w.Expect(rig.Reclaimed, path).Timestamp.Sub(killed); waited < 80*time.Millisecond { // Windows' clock is coarse.
		t.Errorf("reclaimed only %v after the exit", waited)
	}
	path = suite.Put(t, path, suite.PIDLine(rig.DeadOwner(t)))
	w.Stop()
	const mine = "[format.pidfile]\nkind = 'file'\nmatch = ['*.pid']\npid = { line = 1 }\n"
	for config, want := range map[string]string{mine: "reclaim it after a grace of 100ms\n", mine + "grace = '0s'": "reclaim it\n"} {
		suite.Configure(t, cli, config+suite.Source("pidfile", "~/run"))
		suite.Backdate(t, suite.Put(t, path, suite.PIDLine(rig.DeadOwner(t))), -time.Hour) // so that all its grace is left
		suite.WantText(t, cli.Explain(path).Exits(0).Stdout, want)
	}
}

// Git Bash numbers its processes itself, so Windows knows no process by its $$.
func TestScenario42BarePIDThatWindowsDoesNotKnow(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), suite.PIDLine(rig.DeadOwner(t))
	cli.PidSpace = ""
	suite.Configure(t, cli, "[format.native]\nkind = 'file'\nmatch = ['*.lock']\npid = { line = 1 }\nnative_pids = true"+suite.Source("native", "~/run")+suite.Source("pidfile", "~/run"))
	bare, native := suite.Put(t, cli.Path("run/a.pid"), dead), suite.Put(t, cli.Path("run/a.lock"), dead)
	events := cli.Sweep().Exits(0).Events()
	suite.WantReclaimed(t, events, native, suite.ReclaimedMissing)
	if runtime.GOOS != "windows" {
		suite.WantReclaimed(t, events, bare, suite.ReclaimedMissing)
		return
	}
	suite.WantStory(t, events, bare, "lease-unknown other-namespace")
	suite.WantText(t, fmt.Sprint(events), "Git Bash", "native_pids")
	owner := rig.StartOwner(t)
	suite.WantGoesWith(t, cli, suite.Put(t, bare, suite.PIDLine(owner.Identity)), owner.Kill)
}
