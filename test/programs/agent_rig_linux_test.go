//go:build rig

package programs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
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

// Places on a workstation. They exist only in its mount namespace.
const (
	agentHome    = "/home/user"
	agentProject = agentHome + "/project"
	agentTemp    = "/tmp/user" // also the runtime folder
	agentTools   = "/mnt"      // what rigs/agents.sh installed
	agentModules = agentTools + "/npm/node_modules"
)

// slowStart is how much longer than the rig's usual wait a program may take to
// start. OpenClaw needs half a minute on two busy CPUs.
const slowStart = 2 * time.Minute

// realProgram says how to run a program and what it leaves when it is killed.
// Paths are relative to the project.
type realProgram struct {
	name     string
	needs    []string          // programs from Debian
	files    map[string]string // written before the first start
	run      string            // a shell command
	terminal bool              // run needs a pty
	ask      string            // a shell command that is repeated until it prints answer
	answer   string            // shows that the program works; with no ask, run itself prints it

	// blockedBy is what keeps it from starting with no leasereap, and complaint what it says then.
	blockedBy blocker
	complaint string

	sources []string // for a preset that is not on by default
	records []realRecord
	secret  bool     // a record or companion holds a token
	kept    []string // patterns of files that must outlive the records
}

// blocker is a value of the column "Blocked by" in docs/programs.md.
type blocker int

const (
	nothing blocker = iota
	reusedPID
	plainKill
)

// realRecord is one record. Each pattern matches one file.
type realRecord struct {
	preset, pattern string
	row             string // its key, if the file is a database
	companions      []string
}

// workstation is a developer's machine, made of namespaces: one unprivileged
// user, an empty home, a project, and no network but loopback.
type workstation struct {
	realProgram

	t        *testing.T
	cli      *rig.CLI
	sidecar  *rig.Watch
	launches int
}

// onWorkstation runs body on a new workstation that is set up for p.
func onWorkstation(t *testing.T, p realProgram, body func(ws *workstation)) {
	t.Helper()
	rig.Need(t, append([]string{rig.Root, "curl", "script", "git"}, p.needs...)...)
	const installed = "../../.cache/agents"
	if !rig.Exists(installed + "/npm/installed") {
		rig.Lacking(t, "the programs of test/rigs/agents.sh")
	}
	rig.IsolateFor(t, 5*slowStart, func() {
		// The user may have no right to enter the checkout.
		rig.Mount(t, installed, agentTools, "", unix.MS_BIND, "")
		ws := &workstation{realProgram: p, t: t, cli: privateMachine(t)}
		for _, dir := range []string{"/home", "/run", "/var/tmp", "/dev/shm"} {
			rig.Mount(t, "tmpfs", dir, "tmpfs", 0, "")
		}
		suite.Unshare(t, unix.CLONE_NEWUTS)
		ws.setHostName("laptop")
		raiseLoopback(t)
		ws.addUser()
		body(ws)
	})
}

func raiseLoopback(t *testing.T) {
	t.Helper()
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	rig.Must(t, err)
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	rig.Must(t, err)
	lo.SetUint16(unix.IFF_UP)
	rig.Must(t, unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo))
}

func (ws *workstation) setHostName(name string) {
	ws.t.Helper()
	rig.Must(ws.t, unix.Sethostname([]byte(name)))
}

// addUser makes the user's account and files, and has leasereap run as that
// user in the project.
func (ws *workstation) addUser() {
	t, cli := ws.t, ws.cli
	t.Helper()
	// Node's os.userInfo fails for a uid with no account.
	account := fmt.Sprintf("user:x:%d:%[1]d::%s:/bin/sh\n", rig.User, agentHome)
	rig.Mount(t, suite.Put(t, "/tmp/passwd", account), "/etc/passwd", "", unix.MS_BIND, "")
	t.Setenv("PATH", agentModules+"/.bin:"+agentTools+"/conda/bin:/usr/bin:/bin")

	// The flag is for the records that are there before the sidecar.
	cli.Home, cli.Temp, cli.PidSpace = agentHome, agentTemp, "shared"
	cli.Env = []string{"LANG=C.UTF-8", "TERM=xterm-256color"}
	cli.Sandbox = rig.Sandbox{UID: rig.User}
	cli.Program = append([]string{"/usr/bin/env", "-C", agentProject}, cli.Program...)

	rig.Must(t, os.Mkdir(agentTemp, 0o700))
	suite.PutLink(t, inProject("node_modules"), agentModules)
	for path, content := range ws.files {
		suite.Put(t, inProject(path), content)
	}
	cli.Sandbox.Give(t, agentHome)
	cli.Sandbox.Give(t, agentTemp)
	ws.shell().Run("git init -q").Exits(0)
}

func inProject(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(agentProject, path)
}

// shell runs commands with leasereap's user, environment and working folder.
func (ws *workstation) shell() *rig.CLI {
	shell := *ws.cli
	shell.Program = []string{"/usr/bin/env", "-C", agentProject, "sh", "-c"}
	return &shell
}

// programFailed is what launch prints if the program exits with an error.
const programFailed = "the program has failed"

func (ws *workstation) launch() *rig.Job {
	ws.t.Helper()
	// StartOwnerAt needs a pid above those that the rig uses.
	ws.launches++
	rig.Must(ws.t, os.WriteFile("/proc/sys/kernel/ns_last_pid", []byte(strconv.Itoa(3000*ws.launches)), 0))
	shell, line := ws.shell(), ws.run
	if ws.terminal {
		line = fmt.Sprintf("script -qefc 'stty rows 50 cols 120; exec %s' /dev/null", line)
	}
	return shell.Start(line + " || echo " + programFailed)
}

// start starts the program and waits until it works.
func (ws *workstation) start() {
	ws.t.Helper()
	job := ws.launch()
	rig.EventuallyAfter(ws.t, slowStart, fmt.Sprintf("the answer %q", ws.answer), func() bool {
		output := job.Stdout() + job.Stderr()
		if shows(output, programFailed) {
			ws.t.Fatalf("%s did not start:\n%s", ws.name, output)
		}
		if ws.ask != "" {
			answer, _ := ws.shell().Command(ws.ask).Output()
			output = string(answer)
		}
		return shows(output, ws.answer)
	})
}

// reusePIDs gives the pids in the records to other processes of the user's.
func (ws *workstation) reusePIDs(records []liveRecord) {
	ws.t.Helper()
	for _, record := range records {
		if process.Inspect(record.PID).State == process.Missing {
			rig.StartOwnerAt(ws.t, record.PID, ws.cli.Sandbox)
		}
	}
}

// refusal starts the program, which must fail, and returns what it says.
func (ws *workstation) refusal() string {
	ws.t.Helper()
	job := ws.launch()
	rig.EventuallyAfter(ws.t, slowStart, "the program to give up", func() bool { return shows(job.Stdout(), programFailed) })
	return job.Stdout() + job.Stderr()
}

// wantRefusal starts the program, which must exit with this complaint.
func (ws *workstation) wantRefusal(complaint string) {
	ws.t.Helper()
	suite.WantText(ws.t, ws.refusal(), complaint)
}

var escapeOrSpace = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\s`)

// shows ignores spaces, since a full-screen program may move the cursor instead.
func shows(output, text string) bool {
	return strings.Contains(escapeOrSpace.ReplaceAllString(output, ""), escapeOrSpace.ReplaceAllString(text, ""))
}

// processes lists what runs on the workstation, apart from the test and the sidecar.
func (ws *workstation) processes() (pids []int) {
	ws.t.Helper()
	entries, err := os.ReadDir("/proc")
	rig.Must(ws.t, err)
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && pid != os.Getpid() && (ws.sidecar == nil || pid != ws.sidecar.PID()) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// crash sends SIGKILL to each of the program's processes, and reaps them.
func (ws *workstation) crash() {
	ws.t.Helper()
	// Stopped first, so that none tidies up after another.
	for _, pid := range ws.processes() {
		_ = unix.Kill(pid, unix.SIGSTOP)
	}
	rig.Eventually(ws.t, "the program's processes to end", func() bool {
		pids := ws.processes()
		// Children first: a parent's end can hang up a terminal, which wakes its
		// stopped program with SIGHUP and lets it remove its own record.
		slices.Sort(pids)
		for _, pid := range slices.Backward(pids) {
			_ = unix.Kill(pid, unix.SIGKILL)
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
		}
		return len(pids) == 0
	})
}

func (ws *workstation) watch() {
	ws.t.Helper()
	ws.sidecar = ws.cli.Watch(ws.sources...)
}

// oneFile waits until a pattern matches exactly one file.
func (ws *workstation) oneFile(pattern string) string {
	ws.t.Helper()
	var paths []string
	rig.Eventually(ws.t, "one file like "+pattern, func() bool {
		paths, _ = filepath.Glob(inProject(pattern))
		return len(paths) == 1
	})
	return paths[0]
}

// liveRecord is a realRecord of one run of the program.
type liveRecord struct {
	rig.Row

	row   string
	files []string // the record, unless it is a row, and its companions
}

// wantAlive waits until status calls each of the program's records alive.
func (ws *workstation) wantAlive() (live []liveRecord) {
	ws.t.Helper()
	for _, record := range ws.records {
		found := liveRecord{row: record.row}
		rig.Eventually(ws.t, "status to call "+record.pattern+" alive", func() bool {
			for path, row := range ws.cli.Rows(ws.sources...) {
				if ok, _ := filepath.Match(inProject(record.pattern), path); ok && row.Verdict == "alive" {
					found.Row = row
					return true
				}
			}
			return false
		})
		if ws.sidecar != nil && filepath.IsLocal(record.pattern) { // in a project, it frees only what it has seen
			suite.AwaitPinned(ws.t, ws.sidecar, found.PID)
		}
		if found.Source != record.preset {
			ws.t.Errorf("%s is served by %s, want %s", found.Path, found.Source, record.preset)
		}
		if record.row == "" {
			found.files = append(found.files, found.Path)
		}
		for _, pattern := range record.companions {
			if ws.sidecar != nil { // with none, those of earlier runs are still there
				found.files = append(found.files, ws.oneFile(pattern))
			}
		}
		live = append(live, found)
	}
	return live
}

// wantFreed waits for each record's event, and for its files to go.
func (ws *workstation) wantFreed(records []liveRecord) {
	ws.t.Helper()
	for _, record := range records {
		rig.Eventually(ws.t, "the event for "+record.Path, func() bool {
			return slices.ContainsFunc(ws.sidecar.Events().Matching(rig.Reclaimed, ""), func(e rig.Event) bool {
				named := e.File.Path == record.Path && e.Lease.Row == record.row
				return named && e.Process.PID == record.PID && e.Lease.Source == record.Source
			})
		})
	}
	rows := ws.cli.Rows(ws.sources...)
	for _, record := range records {
		if row, listed := rows[record.Path]; listed {
			ws.t.Errorf("after its event, status still lists %+v", row)
		}
		for _, path := range record.files {
			rig.Eventually(ws.t, path+" to go", func() bool { return !rig.Exists(path) })
		}
	}
}

var jsonToken = regexp.MustCompile(`"\w*[Tt]oken":\s*"([^"]+)"`)

// tokens returns the secrets in these records and their companions.
func tokens(records []liveRecord) (secrets []string) {
	for _, record := range records {
		for _, path := range record.files {
			content, _ := os.ReadFile(path) // A socket or link has none.
			for _, match := range jsonToken.FindAllSubmatch(content, -1) {
				secrets = append(secrets, string(match[1]))
			}
		}
	}
	return secrets
}

// reports returns all that status and explain say of these records.
func (ws *workstation) reports(records []liveRecord) (text string) {
	ws.t.Helper()
	results := []rig.Result{ws.cli.Status(ws.sources...), ws.cli.Status(append([]string{"--json"}, ws.sources...)...)}
	for _, record := range records {
		name := record.Path
		if record.row != "" {
			name += "#" + record.row
		}
		results = append(results, ws.cli.Explain(name))
	}
	for _, result := range results {
		text += result.Stdout + result.Stderr
	}
	return text
}
