package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// projectFormats are an agent that names its working folder, and a server whose pid
// file lies in a project.
const projectFormats = `
[format.agent]
default = true
paths = ["~/agent"]
kind = "file"
match = ["*.json"]
pid = { json = "pid" }
project = { json = "cwd" }

[format.server]
default = true
project_paths = ["var/run"]
kind = "file"
match = ["*.pid"]
pid = { line = 1 }
`

func agentIn(t *testing.T, cli *rig.CLI, project string, owner rig.Identity) string {
	t.Helper()
	cwd, err := json.Marshal(home(cli, project))
	rig.Must(t, err)
	return put(t, home(cli, fmt.Sprint("agent/", owner.PID, ".json")), fmt.Sprintf(`{"pid":%d,"cwd":%s}`, owner.PID, cwd))
}

func serverIn(t *testing.T, cli *rig.CLI, project string) (server *rig.Owner, pidFile string) {
	t.Helper()
	server = rig.StartOwner(t)
	return server, put(t, home(cli, project+"/var/run/live.pid"), pidLine(server.Identity))
}

func TestProjectsOfASweep(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
	configure(t, cli, `projects = ["~/src/*"]`+projectFormats)
	agent := agentIn(t, cli, "work/[id]", dead)
	server := func(project string) string { return put(t, home(cli, project+"/var/run/a.pid"), pidLine(dead)) }
	served := []string{server("."), server("src/a"), server("work/[id]")}
	others := []string{server("work/i"), server("src/a/deeper"), server("elsewhere")}
	for _, path := range served {
		wantRow(t, cli, path, "dead")
		wantText(t, cli.Explain(path).Exits(0).Stdout, "'leasereap watch' would report it")
	}
	events := cli.Sweep().Exits(0).Events()
	wantReclaimed(t, events, agent, reclaimedMissing)
	for _, path := range served {
		wantStory(t, events, path, staleMissing)
	}
	wantKept(t, others...)
}

func TestWorkingDirectoryDeepInARepository(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	configure(t, cli, projectFormats)
	rig.MakeFolder(t, home(cli, "repo/.git"))
	path := put(t, home(cli, "repo/var/run/a.pid"), pidLine(rig.DeadOwner(t)))
	sweep := cli.Command(judged(cli, "sweep")...)
	sweep.Dir = rig.MakeFolder(t, home(cli, "repo/app/models")).Path
	wantStory(t, rig.StartJob(t, sweep).Wait().Exits(0).Events(), path, staleMissing)
}

func TestProjectIsServedFromWhenAnAgentNamesIt(t *testing.T) {
	t.Parallel()
	cli, agent := rig.NewCLI(t), rig.StartOwner(t)
	configure(t, cli, projectFormats)
	stale := put(t, home(cli, "work/var/run/stale.pid"), pidLine(rig.DeadOwner(t)))
	server, live := serverIn(t, cli, "work")
	w := cli.Watch()
	wantKept(t, stale)
	record := agentIn(t, cli, "work", agent.Identity)
	w.Expect(rig.Stale, stale)
	awaitFiledNotes(t, cli, 2)
	agent.Kill()
	w.Expect(rig.Reclaimed, record)
	wantKept(t, live)
	server.Kill()
	w.Expect(rig.Reclaimed, live)
}

func TestConfigSaysWhetherTheDefaultsApply(t *testing.T) {
	t.Parallel()
	own, reporting := source("pidfile", "~/run"), "\n[[source]]\nformat = 'agentctl'\naction = 'report'"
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
			cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
			configure(t, cli, c.config)
			goes := map[string]bool{
				put(t, home(cli, "run/a.pid"), pidLine(dead)):                                              c.own,
				rig.MakeFolder(t, home(cli, ".prime/agent/session-leases")).Take("a", dead).Path:           c.prime,
				put(t, home(cli, ".claude/agentctl/sessions/a.json"), fmt.Sprintf(`{"pid":%d}`, dead.PID)): c.agentctl,
			}
			wantText(t, cli.Run("config", "check").Exits(0).Stdout, c.says)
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
		"disable = ['agentclt']":                    {"disable", "agentclt", "agentctl"},
		"defaults = false":                          {"defaults", "[[source]]"},
		"projects = '~/src'":                        {"projects", "list"},
		source("pidfile", "~/run", "defaults=true"): {"defaults", "top of the file"},
	} {
		wantText(t, cli.Run("config", "check", put(t, home(cli, "bad.toml"), config)).Exits(2).Stderr, want...)
	}
}

func TestPidfilePatternsWorkOrSayWhyNot(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), pidLine(rig.DeadOwner(t))
	lock, version := put(t, home(cli, "run/lock.web"), dead), put(t, home(cli, "run/VERSION"), dead)
	port := put(t, home(cli, "run/app.port"), dead)
	for _, pattern := range []string{"*", "*.*", "app.*"} {
		wantText(t, cli.Sweep("pidfile=~/run/"+pattern).Exits(0).Stderr, "takes only folders and files called *.pid", "lock.*")
	}
	w := cli.Watch("pidfile=~/run/*")
	rig.Eventually(t, "a warning", func() bool { return strings.Contains(w.Stderr(), "takes only folders") })
	wantKept(t, lock, version)
	swept := cli.Sweep("pidfile=~/run/lock.*").Exits(0)
	wantReclaimed(t, swept.Events(), lock, reclaimedMissing)
	if swept.Stderr != "" {
		t.Errorf("it warns: %s", swept.Stderr)
	}
	wantKept(t, version, port)
}

func TestABareNameIsAFormatAndADottedOneAFolder(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
	server, lease := put(t, home(cli, "tmp/pids/server.pid"), pidLine(dead)), rig.MakeFolder(t, home(cli, "rails")).Take("a", dead)
	wantReclaimed(t, cli.Sweep("./rails").Exits(0).Events(), lease.Path, reclaimedMissing)
	wantKept(t, server)
	lease = rig.MakeFolder(t, home(cli, "rails")).Take("a", dead)
	wantReclaimed(t, cli.Sweep("rails").Exits(0).Events(), server, reclaimedMissing)
	wantKept(t, lease.Path)
}
