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

func TestPathLeadsToAnotherFolder(t *testing.T) {
	t.Parallel()
	// Each case starts with site/current -> releases/1, and a whole second site in
	// "next". It returns where the first release is afterwards.
	for name, change := range map[string]func(t *testing.T, at func(string) string) string{
		"link removed and remade": func(t *testing.T, at func(string) string) string { // ln -sfn
			rig.Must(t, os.Remove(at("site/current")))
			suite.PutLink(t, at("site/current"), "../next/releases/1")
			return "site/releases/1"
		},
		"link renamed over": func(t *testing.T, at func(string) string) string { // mv -T
			rig.Must(t, os.Rename(suite.PutLink(t, at("site/new"), "../next/releases/1"), at("site/current")))
			return "site/releases/1"
		},
		"ancestor of the link renamed": func(t *testing.T, at func(string) string) string {
			rig.Must(t, os.Rename(at("site"), at("old")))
			rig.Must(t, os.Rename(at("next"), at("site")))
			return "old/releases/1"
		},
		"ancestor of its target renamed": func(t *testing.T, at func(string) string) string {
			rig.Must(t, os.Rename(at("site/releases"), at("old")))
			rig.Must(t, os.Rename(at("next/releases"), at("site/releases")))
			return "old/1"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			suite.EachFolderMechanism(t, func(t *testing.T, cli *rig.CLI) {
				at := func(path string) string { return cli.Path(path) }
				former, successor := rig.StartOwner(t), rig.StartOwner(t)
				suite.Put(t, at("site/releases/1/tmp/pids/server.pid"), suite.PIDLine(former.Identity))
				suite.Put(t, at("next/releases/1/tmp/pids/server.pid"), suite.PIDLine(successor.Identity))
				suite.Put(t, at("next/releases/1/tmp/pids/dead.pid"), suite.PIDLine(rig.DeadOwner(t)))
				suite.PutLink(t, at("site/current"), "releases/1")
				suite.PutLink(t, at("next/current"), "releases/1")
				w, pids := suite.WatchPolling(cli, "pidfile=site/current/tmp/pids"), at("site/current/tmp/pids")
				suite.CatchUpWithPIDFile(t, w, pids)
				suite.AwaitNoTombstones(t, rig.MakeFolder(t, pids))

				old := at(change(t, at))
				w.Expect(rig.Reclaimed, pids+"/dead.pid")
				suite.Put(t, old+"/tmp/pids/late.pid", suite.PIDLine(rig.DeadOwner(t)))
				untouched := rig.Untouched(t, old)
				former.Kill()
				suite.CatchUpWithPIDFile(t, w, pids)
				suite.WantKept(t, pids+"/server.pid")

				successor.Kill()
				if e := w.Expect(rig.Reclaimed, pids+"/server.pid"); e.Process.PID != successor.PID {
					t.Errorf("want owner %d, got %v", successor.PID, e)
				}
				suite.WantStory(t, w.Stop(), pids+"/server.pid", suite.ReclaimedExited)
				untouched()
			})
		})
	}
}

// While a deleted folder is a working directory, its own watch hears nothing.
func TestAncestorInUseIsDeletedAndRemade(t *testing.T) {
	t.Parallel()
	suite.EachFolderMechanism(t, func(t *testing.T, cli *rig.CLI) {
		pids, other := rig.MakeFolder(t, cli.Path("current/tmp/pids")).Path, rig.NewFolder(t)
		resident := suite.ChildHelper("stay")
		resident.Dir = filepath.Dir(pids)
		rig.StartJob(t, resident)
		w := suite.WatchPolling(cli, "pidfile=current/tmp/pids", other.Path)

		for _, dir := range []string{pids, resident.Dir, cli.Path("current")} {
			rig.Must(t, os.Remove(dir))
			suite.CatchUp(t, w, other) // So that the sidecar meets each step by itself.
		}
		suite.CatchUpWithPIDFile(t, w, pids)
		if got := w.Stop().Matching(rig.Failed, ""); len(got) > 0 {
			t.Errorf("want no failure, got %v", got)
		}
	})
}

func TestDirectoryThatIsNoLongerSkippedIsJudged(t *testing.T) {
	t.Parallel()
	suite.EachFolderMechanism(t, func(t *testing.T, cli *rig.CLI) {
		suite.Configure(t, cli, `[format.job]
kind = "directory"
match = ["*.job"]
record = "info"
pid = { json = "pid" }
skip = { json = "state", is = ["queued"] }`+suite.Source("job", "~/jobs"))
		write := func(file, state string, owner rig.Identity) string {
			return filepath.Dir(suite.Put(t, cli.Path(file), fmt.Sprintf(`{"pid":%d,"state":%q}`, owner.PID, state)))
		}
		dead, live := rig.DeadOwner(t), rig.StartOwner(t)
		rewritten, replaced := write("jobs/a.job/info", "queued", dead), write("jobs/b.job/info", "queued", dead)
		started, skipped := write("jobs/c.job/info", "queued", dead), write("jobs/d.job/info", "queued", dead)
		w := suite.WatchPolling(cli)

		write("jobs/c.job/info", "active", live.Identity)
		write("jobs/a.job/info", "active", dead)
		w.Expect(rig.Reclaimed, rewritten)
		write("draft/info", "active", dead)
		rig.Must(t, os.Rename(cli.Path("draft/info"), replaced+"/info"))
		w.Expect(rig.Reclaimed, replaced)
		suite.WantKept(t, started)
		live.Kill()
		w.Expect(rig.Reclaimed, started)
		suite.WantStory(t, w.Stop(), skipped)
		suite.WantKept(t, skipped)
	})
}

func TestDefaultSourceThatWeMayNotReadIsSkipped(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	closed := rig.MakeFolder(t, cli.Path(".claude/sessions")).Path
	cli.Sandbox = rig.Unprivileged()
	cli.Sandbox.Give(t, cli.Home)
	rig.Must(t, os.Chmod(closed, 0))
	t.Cleanup(func() { _ = os.Chmod(closed, 0o700) })
	cli.Status().Exits(0)
	cli.Sweep().Exits(0)
	cli.Sweep("claude-sessions").Exits(1)
	suite.WantText(t, cli.Run("doctor").Exits(0).Stdout, closed+", which we may not read")
}

func TestRecordInOneOfManyIdleFolders(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), suite.PIDLine(rig.DeadOwner(t))
	for i := range 300 {
		rig.MakeFolder(t, cli.Path(fmt.Sprint("apps/", i)))
	}
	early := suite.Put(t, cli.Path("apps/0/a.pid"), dead)
	w := cli.Watch("pidfile=~/apps/*")
	w.Expect(rig.Reclaimed, early)
	suite.Put(t, cli.Path("apps/1/log"), "")
	w.Expect(rig.Reclaimed, suite.Put(t, cli.Path("apps/1/a.pid"), dead))
	rig.Must(t, os.Remove(cli.Path("apps/2")))
	w.Expect(rig.Reclaimed, suite.Put(t, cli.Path("apps/2/a.pid"), dead))
	rig.Must(t, os.Rename(cli.Path("apps"), cli.Path("old")))
	w.Expect(rig.Reclaimed, suite.Put(t, cli.Path("apps/3/a.pid"), dead))
}

func TestSourceThatReportsHasItsSayAmongManyIdleFolders(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), suite.PIDLine(rig.DeadOwner(t))
	for i := range 300 {
		rig.MakeFolder(t, cli.Path(fmt.Sprint("apps/", i)))
	}
	suite.Configure(t, cli, suite.Source("pidfile", "~/apps/*", `action = "report"`)+suite.Source("pidfile", "~/apps/1?"))
	w := cli.Watch()
	for i := 10; i < 20; i++ {
		path := cli.Path(fmt.Sprint("apps/", i, "/a.pid"))
		rig.Must(t, os.Rename(suite.Backdate(t, suite.Put(t, cli.Path("draft"), dead), time.Minute), path))
		w.Expect(rig.Stale, path)
		suite.WantKept(t, path)
	}
}
