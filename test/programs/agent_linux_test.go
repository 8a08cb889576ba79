//go:build rig

package programs

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// The rig's XDG folders.
const (
	agentConfig = agentHome + "/xdg_config_home"
	agentCache  = agentHome + "/xdg_cache_home"
)

const (
	fetch       = "curl -fsm 5 http://127.0.0.1:"
	packageJSON = `{"name":"project","packageManager":"npm@11.0.0","workspaces":[]}`
)

// mcpCall is what a client sends to an MCP server to call one tool.
func mcpCall(tool, arguments string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + "}}\n"
}

var openClaw = realProgram{
	name: "OpenClaw",
	run:  "openclaw gateway run --allow-unconfigured --bind loopback --auth none",
	ask:  fetch + "18789/readyz", answer: `"ready":true`,
	records: []realRecord{
		{preset: "openclaw-gateway", pattern: "../.openclaw/tmp/openclaw-*/gateway.state.lock"},
		{preset: "openclaw-gateway", pattern: "../.openclaw/tmp/openclaw-*/gateway.????????.lock"},
		{preset: "openclaw-lease", pattern: "../.openclaw/state/openclaw.sqlite", row: "gateway-owner/global"},
	},
	kept: []string{"../.openclaw/tmp/openclaw-*/gateway.state.lock.sqlite", "../.openclaw/state/openclaw.sqlite"},
}

var rackup = realProgram{
	name:  "rackup",
	needs: []string{"rackup"},
	files: map[string]string{"config.ru": `run ->(env) { [200, {}, ["hello"]] }`, "tmp/pids/.keep": ""},
	run:   "rackup --host 127.0.0.1 --port 3000 --pid tmp/pids/server.pid",
	ask:   fetch + "3000", answer: "hello",
	records: []realRecord{{preset: "rails", pattern: "tmp/pids/server.pid"}},
	kept:    []string{"tmp/pids/.keep"},

	blockedBy: reusedPID, complaint: "A server is already running",
}

var realPrograms = []realProgram{
	{
		name: "Claude Code",
		files: map[string]string{
			"../.claude.json": `{"hasCompletedOnboarding":true,"projects":{"` + agentProject + `":{"hasTrustDialogAccepted":true}}}`,
		},
		run: "claude", terminal: true, answer: "Not logged in",
		records: []realRecord{{
			preset: "claude-sessions", pattern: "../.claude/sessions/*.json",
			companions: []string{"../.claude/sessions/*.key", agentTemp + "/cc-socks/*.sock"},
		}},
		secret: true,
	},
	{
		name: "Copilot CLI",
		run:  "copilot", terminal: true, answer: "Do you trust the files in this folder?",
		records: []realRecord{{
			preset: "copilot", pattern: "../.copilot/session-state/*/inuse.*.lock",
			companions: []string{"../.copilot/session-state/*/inuse.*.hold"},
		}},
		kept: []string{"../.copilot/session-state/*/workspace.yaml"},
	},
	{
		name: "Qwen Code",
		run:  "qwen", terminal: true, answer: "Connect a Provider",
		records: []realRecord{
			{preset: "qwen-sessions", pattern: "../.qwen/sessions/*.json", companions: []string{agentTemp + "/qwen-socks/*.sock"}},
			{preset: "qwen-scheduler", pattern: "../.qwen/tmp/*/scheduled_tasks.lock"},
		},
		secret: true,
	},
	openClaw,
	{
		name:  "pm2",
		files: map[string]string{"app.js": `require("http").createServer((_, r) => r.end("hello")).listen(3000, "127.0.0.1")`},
		run:   "pm2 start app.js",
		ask:   fetch + "3000", answer: "hello",
		records: []realRecord{{preset: "pm2", pattern: "../.pm2/pm2.pid"}, {preset: "pm2", pattern: "../.pm2/pids/app-0.pid"}},
	},
	{
		name:  "Chromium",
		needs: []string{"chromium"},
		// Left to itself, a headless Chromium takes a throwaway profile.
		run: "chromium --headless --disable-gpu --disable-background-networking --no-first-run " +
			"--remote-debugging-port=9222 --user-data-dir=$XDG_CONFIG_HOME/chromium about:blank",
		ask: fetch + "9222/json", answer: "about:blank",
		records: []realRecord{{preset: "chromium", pattern: agentConfig + "/chromium/SingletonLock"}},
	},
	{
		name:  "Playwright MCP",
		needs: []string{"chromium"},
		files: map[string]string{"requests": mcpCall("browser_tabs", `{"action":"list"}`)},
		run:   "cat requests - | playwright-mcp --headless --executable-path /usr/bin/chromium", answer: "about:blank",
		blockedBy: reusedPID, complaint: "Browser is already in use",
		records: []realRecord{{preset: "chromium", pattern: agentCache + "/ms-playwright-mcp/*/SingletonLock"}},
	},
	{
		name:  "chrome-devtools-mcp",
		needs: []string{"chromium"},
		files: map[string]string{"requests": mcpCall("list_pages", `{}`)},
		run:   "cat requests - | chrome-devtools-mcp --headless --no-usage-statistics --executablePath /usr/bin/chromium", answer: "about:blank",
		records: []realRecord{{preset: "chromium", pattern: "../.cache/chrome-devtools-mcp/chrome-profile/SingletonLock"}},
	},
	{
		name:  "agent-browser",
		needs: []string{"chromium"},
		run:   "agent-browser --executable-path /usr/bin/chromium open about:blank && echo opened", answer: "opened",
		records: []realRecord{{
			preset: "agent-browser", pattern: agentTemp + "/agent-browser/default.pid",
			companions: []string{
				agentTemp + "/agent-browser/default.sock", agentTemp + "/agent-browser/default.version",
				agentTemp + "/agent-browser/default.config", agentTemp + "/agent-browser/default.stream",
			},
		}},
	},
	{
		name: "Jupyter",
		run:  "python -m jupyter_server --no-browser --ip 127.0.0.1 --port 8888",
		ask:  fetch + "8888/api", answer: `"version"`,
		records: []realRecord{{
			preset: "jupyter", pattern: "../.local/share/jupyter/runtime/jpserver-*.json",
			companions: []string{"../.local/share/jupyter/runtime/jpserver-*-open.html"},
		}},
		secret: true,
		kept:   []string{"../.local/share/jupyter/runtime/jupyter_cookie_secret"},
	},
	rackup,
	{
		name:  "Nx",
		files: map[string]string{"package.json": packageJSON, "nx.json": "{}"},
		run:   "nx daemon --start",
		ask:   "nx daemon", answer: "Nx Daemon is currently running",
		records: []realRecord{{preset: "nx", pattern: ".nx/workspace-data/d/server-process.json"}},
	},
	{
		name:  "Turborepo",
		files: map[string]string{"package.json": packageJSON, "turbo.json": `{"tasks":{}}`},
		run:   "turbo daemon start",
		ask:   "turbo daemon status", answer: "daemon is running",
		blockedBy: reusedPID, complaint: "unable to connect to daemon",
		records: []realRecord{{preset: "turborepo", pattern: agentTemp + "/turbod-*/*/turbod.pid"}},
	},

	{
		name:  "Node on a socket",
		files: map[string]string{"app.js": `require("http").createServer((_, r) => r.end("hello")).listen("app.sock")`},
		run:   "node app.js",
		ask:   "curl -fsm 5 --unix-socket app.sock http://localhost", answer: "hello",
		records:   []realRecord{{preset: "socket", pattern: "app.sock"}},
		blockedBy: plainKill, complaint: "EADDRINUSE",
	},
	{
		name:  "GnuPG",
		needs: []string{"gpg"},
		files: map[string]string{"edit": `[ -d ~/.gnupg ] || gpg -q --batch --passphrase '' --quick-gen-key test ed25519
			{ echo disable; echo enable; cat; } | gpg --lock-once --no-tty --command-fd 0 --status-fd 1 --edit-key test`},
		run: "sh edit", answer: "GOT_IT [GNUPG:] GET_LINE keyedit.prompt [GNUPG:] GOT_IT",
		records:   []realRecord{{preset: "gnupg", pattern: "../.gnupg/trustdb.gpg.lock"}},
		blockedBy: reusedPID, complaint: "waiting for lock",
	},
	// These presets act only when named.
	{
		name:  "Firefox",
		needs: []string{"firefox-esr"},
		run:   "firefox-esr --headless --marionette", answer: "Listening on port",
		sources: []string{"firefox"},
		records: []realRecord{{preset: "firefox", pattern: agentConfig + "/mozilla/firefox/*/lock"}},
		kept:    []string{agentConfig + "/mozilla/firefox/*/.parentlock"},
	},
	{
		name:  "Emacs",
		needs: []string{"emacs"},
		files: map[string]string{"notes.txt": "", "edit.el": `(find-file "notes.txt") (insert "unsaved") (do-auto-save) (insert " work")`},
		run:   "emacs -Q -nw -l edit.el", terminal: true, answer: "unsaved work",
		blockedBy: reusedPID, complaint: "locked by",
		sources: []string{"emacs=" + agentProject},
		records: []realRecord{{preset: "emacs", pattern: ".#notes.txt"}},
		kept:    []string{"#notes.txt#"},
	},
	{
		name:  "filelock",
		files: map[string]string{"job.py": "import filelock\nwith filelock.SoftFileLock('job.lock', timeout=5): input('hold' + 'ing')"},
		run:   "python -u job.py", answer: "holding",
		sources: []string{"filelock=" + agentProject},
		records: []realRecord{{preset: "filelock", pattern: "job.lock"}},
	},
}

// The control: with no leasereap, a program is killed and started again, and then once more with
// strangers at its pids. Only one that is blocked here counts as cured below.
func TestAgentControl(t *testing.T) {
	for _, p := range realPrograms {
		t.Run(p.name, func(t *testing.T) {
			onWorkstation(t, p, func(ws *workstation) {
				ws.start()
				for _, cause := range []blocker{plainKill, reusedPID} {
					records := ws.wantAlive()
					ws.crash()
					if cause == reusedPID {
						ws.reusePIDs(records)
					}
					if cause == p.blockedBy {
						job := ws.launch()
						rig.EventuallyAfter(t, slowStart, "its complaint", func() bool { return shows(job.Stdout()+job.Stderr(), p.complaint) })
						return
					}
					ws.start()
				}
			})
		})
	}
}

// The presets' comments, and so docs/programs.md, say what the control shows.
func TestAgentControlIsDocumented(t *testing.T) {
	worst := map[string]blocker{}
	for _, p := range realPrograms {
		preset := p.records[0].preset
		worst[preset] = max(worst[preset], p.blockedBy)
	}
	for preset, cause := range worst {
		text, err := formats.PresetText(preset)
		rig.Must(t, err)
		suite.WantText(t, text, "# Blocked by: "+[]string{nothing: "nothing", reusedPID: "a reused pid", plainKill: "a plain kill"}[cause])
	}
}

// Each program is killed twice: its first records are there before the sidecar
// starts, and those of its restart appear while the sidecar watches.
func TestAgentIsFreedAndStartsAgain(t *testing.T) {
	for _, p := range realPrograms {
		t.Run(p.name, func(t *testing.T) {
			onWorkstation(t, p, func(ws *workstation) {
				var secrets []string
				var output string
				for run := range 2 {
					ws.start()
					if run == 0 {
						ws.watch()
					}
					records := ws.wantAlive()
					secrets = append(secrets, tokens(records)...)
					output += ws.reports(records)
					var kept []string
					if run == 0 {
						for _, pattern := range p.kept {
							kept = append(kept, ws.oneFile(pattern))
						}
					}
					if freed := ws.sidecar.Events().Count(rig.Reclaimed, ""); freed != run*len(records) {
						t.Errorf("%d records were freed before kill %d, want %d", freed, run+1, run*len(records))
					}

					ws.crash()
					ws.wantFreed(records)
					suite.WantKept(t, kept...)
					if p.blockedBy == reusedPID {
						ws.reusePIDs(records)
					}
				}

				events := ws.sidecar.Stop()
				wantNoFailure(t, events)
				output += fmt.Sprint(events) + ws.sidecar.Stderr()
				if p.secret && len(secrets) == 0 {
					t.Error("found no token to look for")
				}
				for _, secret := range secrets {
					if strings.Contains(output, secret) {
						t.Errorf("the output shows the token %s", secret)
					}
				}
			})
		})
	}
}

// The workstation is a sandbox, in which every folder may be shared.
func TestAgentBesideTheSidecarNeedsNoFlag(t *testing.T) {
	for _, p := range realPrograms {
		if p.name != "rackup" && p.name != "Chromium" && p.name != "pm2" {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			onWorkstation(t, p, func(ws *workstation) {
				ws.cli.PidSpace = ""
				ws.watch()
				ws.start()
				records := ws.wantAlive()
				ws.crash()
				ws.wantFreed(records)
				ws.start()
				wantNoFailure(t, ws.sidecar.Stop())
			})
		})
	}
}

// A container that is made again keeps its volume and gets a new host name.
func TestAgentOpenClawUnderANewHostName(t *testing.T) {
	onWorkstation(t, openClaw, func(ws *workstation) {
		ws.start()
		records := ws.wantAlive()
		ws.crash()
		ws.setHostName("recreated")
		// Without these files it is the row alone that blocks the start.
		for _, lock := range records[:2] {
			rig.Must(t, os.Remove(lock.Path))
		}
		ws.wantRefusal("Another Gateway owner lease is still active")

		ws.watch()
		ws.wantFreed(records[2:])
		ws.start()
		ws.wantAlive()
		wantNoFailure(t, ws.sidecar.Stop())
	})
}

func TestAgentRackupWithAReusedPID(t *testing.T) {
	onWorkstation(t, rackup, func(ws *workstation) {
		start := func() []liveRecord {
			ws.start()
			return ws.wantAlive()
		}
		records := start()
		ws.crash()
		stranger := rig.StartOwnerAt(t, records[0].PID, ws.cli.Sandbox)
		ws.wantRefusal("A server is already running")
		stranger.Kill()

		// The sidecar never saw that server, so it only says how to free its pid file.
		ws.watch()
		suite.WantText(t, ws.sidecar.Expect(rig.Stale, records[0].Path).Message, "leasereap free "+records[0].Path)
		suite.Free(ws.cli, records[0].Path).Exits(0)

		// The same again, beside the sidecar.
		records = start()
		ws.crash()
		ws.wantFreed(records)
		rig.StartOwnerAt(t, records[0].PID, ws.cli.Sandbox)
		ws.start()
		ws.wantAlive()
		wantNoFailure(t, ws.sidecar.Stop())
	})
}

// Next.js's real lock is a flock on its record, so unlinking that could let two
// servers in.
func TestAgentNextJSLockIsLeftAlone(t *testing.T) {
	next := realProgram{
		name: "Next.js",
		files: map[string]string{
			"package.json": packageJSON, "public/hello.txt": "hello",
			"pages/index.js": "export default function Page() { return null }",
		},
		// Turbopack refuses a node_modules that links out of the project.
		run: throughAPipe("next dev --webpack -H 127.0.0.1"),
		ask: fetch + "3000/hello.txt", answer: "hello",
		sources: []string{"nextjs"},
		records: []realRecord{{preset: "nextjs", pattern: ".next/dev/lock"}},
	}
	onWorkstation(t, next, func(ws *workstation) {
		ws.start()
		ws.watch()
		lock := ws.wantAlive()[0]
		before, err := os.Stat(lock.Path)
		rig.Must(t, err)
		wantUntouched := func(verdict string) {
			t.Helper()
			if row := ws.cli.Rows("nextjs")[lock.Path]; row.Verdict != verdict || row.PID != lock.PID {
				t.Errorf("status says %+v, want %s with pid %d", row, verdict, lock.PID)
			}
			ws.cli.Sweep("nextjs")
			if after, err := os.Stat(lock.Path); err != nil || !os.SameFile(before, after) {
				t.Fatalf("the lock was removed or replaced: %v", err)
			}
		}

		parent := pidInFile(inProject("parent"))
		if parent == 0 || parent == lock.PID {
			t.Fatalf("the lock names %d, want a child of %d", lock.PID, parent)
		}
		rig.Must(t, unix.Kill(parent, unix.SIGKILL))
		rig.Eventually(t, "the parent to end", func() bool { return unix.Kill(parent, 0) != nil })
		wantUntouched("alive")
		ws.wantRefusal("already running")
		suite.WantText(t, ws.cli.Explain(lock.Path).Stdout, "next-server", "holds the kernel lock", "its parent is gone", fmt.Sprint("kill ", lock.PID))
		suite.Free(ws.cli, "--yes", lock.Path).Exits(1)

		ws.crash()
		ws.sidecar.Expect(rig.Stale, lock.Path)
		wantUntouched("dead")
		ws.start()
		ws.wantAlive()
		if freed := ws.sidecar.Stop().Matching(rig.Reclaimed, ""); len(freed) > 0 {
			t.Errorf("want nothing freed, got %v", freed)
		}
	})
}
