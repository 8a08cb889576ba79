package plain

import (
	"fmt"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func serverIn(t *testing.T, cli *rig.CLI, project string) (server *rig.Owner, pidFile string) {
	t.Helper()
	server = rig.StartOwner(t)
	return server, suite.Put(t, cli.Path(project+"/var/run/live.pid"), suite.PIDLine(server.Identity))
}

func TestProjectsOfASweep(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t).VouchingOnWindows(), rig.DeadOwner(t)
	suite.Configure(t, cli, `projects = ["~/src/*"]`+suite.ProjectFormats)
	agent := suite.AgentIn(t, cli, "work/[id]", dead)
	server := func(project string) string {
		return suite.Put(t, cli.Path(project+"/var/run/a.pid"), suite.PIDLine(dead))
	}
	served := []string{server("."), server("src/a"), server("work/[id]")}
	others := []string{server("work/i"), server("src/a/deeper"), server("elsewhere")}
	for _, path := range served {
		suite.WantRow(t, cli, path, "dead")
		suite.WantText(t, cli.Explain(path).Exits(0).Stdout, "'leasereap watch' would report it")
	}
	events := cli.Sweep().Exits(0).Events()
	suite.WantReclaimed(t, events, agent, suite.ReclaimedMissing)
	for _, path := range served {
		suite.WantStory(t, events, path, staleMissing)
	}
	suite.WantKept(t, others...)
}

func TestWorkingDirectoryDeepInARepository(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t).VouchingOnWindows()
	suite.Configure(t, cli, suite.ProjectFormats)
	rig.MakeFolder(t, cli.Path("repo/.git"))
	path := suite.Put(t, cli.Path("repo/var/run/a.pid"), suite.PIDLine(rig.DeadOwner(t)))
	sweep := cli.Command(suite.Judged(cli, "sweep")...)
	sweep.Dir = rig.MakeFolder(t, cli.Path("repo/app/models")).Path
	suite.WantStory(t, rig.StartJob(t, sweep).Wait().Exits(0).Events(), path, staleMissing)
}

func TestProjectIsServedFromWhenAnAgentNamesIt(t *testing.T) {
	t.Parallel()
	cli, agent := rig.NewCLI(t).VouchingOnWindows(), rig.StartOwner(t)
	suite.Configure(t, cli, suite.ProjectFormats)
	stale := suite.Put(t, cli.Path("work/var/run/stale.pid"), suite.PIDLine(rig.DeadOwner(t)))
	server, live := serverIn(t, cli, "work")
	w := cli.Watch()
	suite.WantKept(t, stale)
	record := suite.AgentIn(t, cli, "work", agent.Identity)
	w.Expect(rig.Stale, stale)
	suite.AwaitFiledNotes(t, cli, 2)
	agent.Kill()
	w.Expect(rig.Reclaimed, record)
	suite.WantKept(t, live)
	server.Kill()
	w.Expect(rig.Reclaimed, live)
}

func TestConfigSaysWhetherTheDefaultsApply(t *testing.T) {
	t.Parallel()
	own, reporting := suite.Source("pidfile", "~/run"), "\n[[source]]\nformat = 'agentctl'\naction = 'report'"
	for name, c := range map[string]struct {
		config, says         string
		own, prime, agentctl bool // which records go
	}{
		"sources alone":  {own, "replace the defaults", true, false, false},
		"both":           {"defaults = true" + own, "come with the defaults:", true, true, true},
		"one disabled":   {"disable = ['agentctl']", "are the defaults, but for agentctl", false, true, false},
		"both, less one": {"defaults = true\ndisable = ['prime-agent']" + own, "but for prime-agent", true, false, true},
		"one changed":    {"defaults = true" + reporting, "come with the defaults", false, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, dead := rig.NewCLI(t).VouchingOnWindows(), rig.DeadOwner(t)
			suite.Configure(t, cli, c.config)
			goes := map[string]bool{
				suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(dead)):                                        c.own,
				rig.MakeFolder(t, cli.Path(".prime/agent/session-leases")).Take("a", dead).Path:                 c.prime,
				suite.Put(t, cli.Path(".claude/agentctl/sessions/a.json"), fmt.Sprintf(`{"pid":%d}`, dead.PID)): c.agentctl,
			}
			suite.WantText(t, cli.Run("config", "check").Exits(0).Stdout, c.says)
			cli.Sweep().Exits(0)
			for path, want := range goes {
				if rig.Exists(path) == want {
					t.Errorf("%s: removed is %v, want %v", path, !want, want)
				}
			}
		})
	}
}

func TestMistakesInTheTopLevelKeys(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	for config, want := range map[string][]string{
		"disable = ['agentclt']":                          {"disable", "agentclt", "agentctl"},
		"defaults = false":                                {"defaults", "[[source]]"},
		"projects = '~/src'":                              {"projects", "list"},
		suite.Source("pidfile", "~/run", "defaults=true"): {"defaults", "top of the file"},
	} {
		suite.WantText(t, cli.Run("config", "check", suite.Put(t, cli.Path("bad.toml"), config)).Exits(2).Stderr, want...)
	}
}

func TestPidfilePatternsWorkOrSayWhyNot(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t).VouchingOnWindows(), suite.PIDLine(rig.DeadOwner(t))
	lock, version := suite.Put(t, cli.Path("run/lock.web"), dead), suite.Put(t, cli.Path("run/VERSION"), dead)
	port := suite.Put(t, cli.Path("run/app.port"), dead)
	for _, pattern := range []string{"*", "*.*", "app.*"} {
		suite.WantText(t, cli.Sweep("pidfile=~/run/"+pattern).Exits(0).Stderr, "takes only folders and files called *.pid", "lock.*")
	}
	w := cli.Watch("pidfile=~/run/*")
	rig.Eventually(t, "a warning", func() bool { return strings.Contains(w.Stderr(), "takes only folders") })
	suite.WantKept(t, lock, version)
	swept := cli.Sweep("pidfile=~/run/lock.*").Exits(0)
	suite.WantReclaimed(t, swept.Events(), lock, suite.ReclaimedMissing)
	if swept.Stderr != "" {
		t.Errorf("it warns: %s", swept.Stderr)
	}
	suite.WantKept(t, version, port)
}

func TestABareNameIsAFormatAndADottedOneAFolder(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t).VouchingOnWindows(), rig.DeadOwner(t)
	server, lease := suite.Put(t, cli.Path("tmp/pids/server.pid"), suite.PIDLine(dead)), rig.MakeFolder(t, cli.Path("rails")).Take("a", dead)
	suite.WantReclaimed(t, cli.Sweep("./rails").Exits(0).Events(), lease.Path, suite.ReclaimedMissing)
	suite.WantKept(t, server)
	lease = rig.MakeFolder(t, cli.Path("rails")).Take("a", dead)
	suite.WantReclaimed(t, cli.Sweep("rails").Exits(0).Events(), server, suite.ReclaimedMissing)
	suite.WantKept(t, lease.Path)
}

func TestCheckCountsAnOwnerThatOnlyAProjectsSourceFinds(t *testing.T) {
	t.Parallel()
	cli, live := rig.NewCLI(t).VouchingOnWindows(), rig.StartOwner(t)
	suite.Configure(t, cli, "defaults = true\n"+suite.ProjectFormats+`
[format.second]
kind = "file"
match = ["*.pid"]
pid = { line = 2 }

[[source]]
format = "second"
path = "~/work/var/run"
`)
	path := suite.Put(t, cli.Path("work/var/run/a.pid"), suite.PIDLine(live.Identity)+suite.PIDLine(rig.DeadOwner(t)))
	cli.Run(suite.Judged(cli, "check", path)...).Exits(1)
	suite.AgentIn(t, cli, "work", live.Identity)
	cli.Run(suite.Judged(cli, "check", path)...).Exits(0)
}
