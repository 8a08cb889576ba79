//go:build linux && !android

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// home is the home folder of somebody who uses agents a lot: 2,000 sessions of Copilot
// CLI, of which 10 are in use, and 50 git repositories, in each of which Claude Code runs.
type home struct {
	dir    string
	owners ownerGroup
	// transcript lies in the folder of a session that is in use, and inUse is that session's record.
	transcript, inUse string
	folders           []string // what a bare status has to look at
}

const busySessions = 2000

func newHome(sessions int) home {
	sessions, projects := min(scaled(sessions), sessions), min(scaled(5000), 50)
	h := home{dir: newFolder(), owners: newOwnerGroup(projects + 10)}
	write := func(content string, names ...string) string {
		path := filepath.Join(h.dir, filepath.Join(names...))
		check(os.MkdirAll(filepath.Dir(path), 0o700))
		check(os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	for i := range sessions {
		session := fmt.Sprintf(".copilot/session-state/00000000-0000-4000-8000-%012d", i)
		transcript := write("{}\n", session, "events.jsonl")
		write("id: 1\n", session, "workspace.yaml")
		write("", session, "checkpoints", "index.md")
		if i < 10 {
			pid := h.owners[projects+i]
			h.transcript, h.inUse = transcript, write(fmt.Sprintln(pid), session, fmt.Sprint("inuse.", pid, ".lock"))
		}
	}
	for i, pid := range h.owners[:projects] {
		project := fmt.Sprint("src/project", i)
		for _, file := range []string{"README.md", ".claude/settings.json", "tmp/pids/.keep", ".git/HEAD", ".git/refs/heads/main"} {
			write("", project, file)
		}
		write(fmt.Sprintf(`{"pid":%d,"sessionId":"s%[1]d","cwd":%q,"procStart":"%d","kind":"interactive"}`, pid, filepath.Join(h.dir, project), identity(pid).Start),
			".claude/sessions", fmt.Sprint(pid, ".json"))
	}
	h.folders = []string{filepath.Join(h.dir, ".copilot/session-state"), filepath.Join(h.dir, ".claude"), filepath.Join(h.dir, "src")}
	return h
}

// enter makes it the home of the processes that start from now on.
func (h home) enter() (leave func()) {
	check(os.Setenv("HOME", h.dir))
	return func() { check(os.Setenv("HOME", scratch)) }
}

func status() {
	h := newHome(busySessions)
	defer h.owners.kill()
	defer h.enter()()
	find := append(append([]string{must(exec.LookPath("find"))}, h.folders...), "-maxdepth", "2", "-name", "*.lock", "-o", "-name", "*.json")
	compare(scaled(100), variant{"find(1)", timeOf(find...)}, variant{"status", timeOf(*leasereap, "status")})
}

func checkCommand() {
	h := newHome(busySessions)
	defer h.owners.kill()
	defer h.enter()()
	pid := h.owners[0]
	spawn(0, *leasereap, "acquire", "--name", "session", "--pid", fmt.Sprint(pid)).wait()
	dir := newFolder()
	compare(scaled(500),
		variant{"an empty Go program", timeOf(empty)},
		variant{"leasereap version", timeOf(*leasereap, "version")},
		variant{"check, a lease of our own", timeOf(*leasereap, "check", "--name", "session")},
		variant{"check, a Claude Code session", timeOf(*leasereap, "check", filepath.Join(h.dir, ".claude/sessions", fmt.Sprint(pid, ".json")))},
		variant{"check, a Copilot session", timeOf(*leasereap, "check", h.inUse)},
		variant{"check, a pid file", timeOf(*leasereap, "check", filepath.Join(dir, pidFile.publish(dir, identity(pid))))})
}
