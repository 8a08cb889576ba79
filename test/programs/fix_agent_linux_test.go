//go:build rig

package programs

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
	"github.com/leasereap/leasereap/watcher/process"
)

// These tests block a real program with a kill, and then do as fix says.

const nodeServer = `require("http").createServer((_, r) => r.end("hello")).listen(3000)`

// killParent ends the process that the program's command has named in the file "parent".
func (ws *workstation) killParent() {
	ws.t.Helper()
	parent := pidInFile(inProject("parent"))
	rig.Must(ws.t, unix.Kill(parent, unix.SIGKILL))
	rig.Eventually(ws.t, "the parent to end", func() bool { return process.Inspect(parent).State != process.Running })
}

// killAdvice returns the pids of the kill that fix prints.
func killAdvice(finds []suite.Find) (pids []int) {
	for _, find := range finds {
		for _, word := range find.Next {
			if pid, err := strconv.Atoi(word); err == nil && find.Next[0] == "kill" {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// throughAPipe runs a command as an agent's tool call does, in a session of its own, and notes its pid.
func throughAPipe(command string) string {
	return `setsid -w bash -o pipefail -c 'sh -c "echo \$\$ >parent; exec ` + command + `" 2>&1 | cat'`
}

func TestAgentOrphansAreNamedByFix(t *testing.T) {
	for _, p := range []realProgram{
		{
			name: "npm run dev", run: throughAPipe("npm run dev"), ask: fetch + "3000",
			files: map[string]string{"package.json": `{"scripts":{"dev":"node server.js"}}`, "server.js": nodeServer},
		},
		{
			// A worker looks for its parent only once in half its timeout.
			name: "gunicorn", needs: []string{"gunicorn"}, run: throughAPipe("gunicorn -b 127.0.0.1:3000 -t 600 app:app"), ask: fetch + "3000",
			files: map[string]string{"app.py": "def app(_, start):\n start('200 OK', [])\n return [b'hello']"},
		},
		{
			name: "Next.js", run: throughAPipe("next dev --webpack -H 127.0.0.1"), ask: fetch + "3000/hello.txt",
			files: map[string]string{"package.json": packageJSON, "public/hello.txt": "hello", "pages/index.js": "export default function Page() { return null }"},
		},
	} {
		t.Run(p.name, func(t *testing.T) {
			p.answer = "hello"
			onWorkstation(t, p, func(ws *workstation) {
				ws.start()
				if finds := suite.Fix(t, ws.cli, 1, "", ":3000"); killAdvice(finds) != nil || finds[0].Holders[0].Cwd != agentProject {
					t.Errorf("want the live server and its folder, and no kill, got %+v", finds)
				}
				suite.Fix(t, ws.cli, 4, "")
				ws.killParent()
				message := ws.refusal()
				pids := killAdvice(suite.Fix(t, ws.cli, 1, message))
				if bare := killAdvice(suite.Fix(t, ws.cli, 1, "")); len(pids) == 0 || !slices.Contains(bare, pids[0]) {
					t.Fatalf("fix would end %v, and with no argument %v, after:\n%s", pids, bare, message)
				}
				for _, pid := range pids {
					_ = unix.Kill(pid, unix.SIGTERM)
				}
				rig.EventuallyAfter(t, slowStart, "the port to be free", func() bool { return ws.cli.Run("fix", ":3000").Code == 4 })
				ws.start()
				ws.crash()
			})
		})
	}
}

func TestAgentDaemonsAndNohupJobsAreNoOrphans(t *testing.T) {
	for name, run := range map[string]string{"daemon": "setsid -f node server.js | cat", "nohup": "(nohup node server.js >log 2>&1 &); setsid -w sh -c 'nohup sleep 99 | cat >log &'"} {
		t.Run(name, func(t *testing.T) {
			onWorkstation(t, realProgram{run: run, ask: fetch + "3000", answer: "hello", files: map[string]string{"server.js": nodeServer}}, func(ws *workstation) {
				ws.start()
				if finds := suite.Fix(t, ws.cli, 1, "", ":3000"); len(finds[0].Holders) != 1 || len(finds[0].Next) > 0 {
					t.Errorf("want the server, and no command, got %+v", finds)
				}
				suite.Fix(t, ws.cli, 4, "")
				ws.crash()
			})
		})
	}
}

// A back end leads a session of its own, so it is named, but is no orphan.
func TestAgentPostgreSQLBackEndsAreNamedByFix(t *testing.T) {
	const bin, psql = "/usr/lib/postgresql/15/bin/", "psql -h 127.0.0.1 -At postgres -c "
	postgres := realProgram{needs: []string{bin + "postgres"}, run: throughAPipe(bin + "postgres -D data -k " + agentTemp), ask: bin + psql + `"select 'hello'"`, answer: "hello"}
	onWorkstation(t, postgres, func(ws *workstation) {
		ws.shell().Run(bin + "initdb --no-sync data").Exits(0)
		ws.start()
		query := ws.shell().Start(bin + psql + `"select pg_backend_pid()" -c 'do $$ begin loop end loop; end $$'`)
		backEnd, err := strconv.Atoi(query.Line())
		rig.Must(t, err)
		rig.Eventually(t, "the query", func() bool { return strings.Contains(strings.Join(process.Args(backEnd), " "), " DO") })
		ws.killParent()
		finds := suite.Fix(t, ws.cli, 1, ws.refusal(), "--yes")
		if !slices.ContainsFunc(finds, func(f suite.Find) bool {
			return slices.ContainsFunc(f.Holders, func(h suite.ListedHolder) bool { return h.PID == backEnd })
		}) {
			t.Errorf("want the back end %d, got %+v", backEnd, finds)
		}
		suite.WantKept(t, inProject("data/postmaster.pid"))
		ws.crash()
		ws.start()
		ws.crash()
	})
}

func TestAgentRLockIsSetAside(t *testing.T) {
	install := realProgram{needs: []string{"R"}, run: "R CMD INSTALL --no-docs --no-test-load -l library demo", answer: "DONE", files: map[string]string{
		"demo/DESCRIPTION": "Package: demo\nVersion: 1.0\n", "demo/NAMESPACE": "", "library/.keep": "",
		"demo/R/a.R": `if (file.exists("~/slow")) { file.create("~/started"); Sys.sleep(600) }`,
	}}
	onWorkstation(t, install, func(ws *workstation) {
		lock := inProject("library/00LOCK-demo")
		ws.launch().Wait()
		slow := suite.Put(t, agentHome+"/slow", "")
		ws.launch()
		rig.Eventually(t, "the install to be under way", func() bool { return rig.Exists(agentHome + "/started") })
		suite.Fix(t, ws.cli, 1, "", "--yes", lock)
		ws.crash()
		rig.Must(t, os.Remove(slow))
		suite.Backdate(t, lock, time.Minute)
		finds := suite.Fix(t, ws.cli, 1, ws.refusal(), "--yes")
		ws.cli.Run(finds[0].Next[1:]...).Exits(0)
		ws.oneFile("library/*00LOCK-demo*/demo/DESCRIPTION")
		ws.start()
	})
}

// The model asks for one git command, which a dead lock blocks.
func TestAgentClaudeCodeHookTellsOfALock(t *testing.T) {
	recipe, err := os.ReadFile("../../docs/recipes/claude-code-fix.json")
	rig.Must(t, err)
	onWorkstation(t, realProgram{files: map[string]string{".claude/settings.json": string(recipe)}}, func(ws *workstation) {
		ws.shell().Run("touch .git/index.lock").Exits(0)
		url, heard := fakeModel(t, `{"command":"git add .claude"}`)
		t.Setenv("PATH", os.Getenv("PATH")+":/tmp") // where leasereap is
		ws.cli.Env = append(ws.cli.Env, "ANTHROPIC_BASE_URL="+url, "ANTHROPIC_API_KEY=none")
		ws.shell().Start("exec claude -p stage --allowedTools Bash </dev/null")
		rig.EventuallyAfter(t, slowStart, "the advice to reach the model", func() bool { return heard("leasereap fix --yes " + inProject(".git/index.lock")) })
		suite.WantKept(t, inProject(".git/index.lock"))
		ws.crash()
	})
}
