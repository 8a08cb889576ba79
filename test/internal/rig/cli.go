package rig

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// CLI runs leasereap in an environment of its own. Set the fields before use.
type CLI struct {
	Home     string   // a scratch home
	Dir      string   // the working directory, if not the home
	Stdin    string   // the input of Run
	Temp     string   // a scratch temporary and runtime folder
	Env      []string // further variables, as KEY=value
	Backend  string   // --backend for Sweep and Watch
	PidSpace string   // --pid-space for all but Run; preset to what sees the rig's owners
	Sandbox  Sandbox
	Program  []string // the command line that stands for leasereap, if not [Binary]

	t testing.TB
}

// NewCLI returns a CLI with an empty home.
func NewCLI(t testing.TB) *CLI {
	t.Helper()
	return &CLI{Home: TempDir(t), Temp: TempDir(t), PidSpace: defaultPidSpace(), t: t}
}

// Vouching is for a test whose records name a bare pid that leasereap never sees alive. On macOS
// it would take that for a process of a VM, and on Windows for one of Git Bash.
func (c *CLI) Vouching() *CLI {
	if runtime.GOOS != "linux" {
		c.PidSpace = "shared"
	}
	return c
}

// VouchingOnWindows is Vouching for records that are there before leasereap, which macOS does not doubt.
func (c *CLI) VouchingOnWindows() *CLI {
	if runtime.GOOS == "windows" {
		return c.Vouching()
	}
	return c
}

// Path is a path in the scratch home.
func (c *CLI) Path(path string) string { return filepath.Join(c.Home, filepath.FromSlash(path)) }

func (c *CLI) command(args []string) *exec.Cmd {
	c.t.Helper()
	// Built from nothing, so that no override of the developer's leads to real leases.
	env := []string{"HOME=" + c.Home, "USERPROFILE=" + c.Home}
	for _, key := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "APPDATA", "LOCALAPPDATA"} {
		env = append(env, key+"="+filepath.Join(c.Home, strings.ToLower(key)))
	}
	// Some presets lie in the temporary and runtime folders.
	for _, key := range []string{"TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"} {
		env = append(env, key+"="+c.Temp)
	}
	// Or a bare watch would serve the developer's repositories, and those of other tests.
	env = append(env, "LEASEREAP_PROJECT_ROOTS="+c.Home)
	env = append(env, "PATH="+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	program := c.Program
	if program == nil {
		program = []string{Binary(c.t)}
	}
	cmd := c.Sandbox.command(c.t, append(env, c.Env...), program[0], slices.Concat(program[1:], args)...)
	cmd.Dir = cmp.Or(c.Dir, c.Home)
	return cmd
}

// judging is the command line of a command that gives verdicts.
func (c *CLI) judging(name string, args []string) []string {
	line := []string{name}
	if c.PidSpace != "" {
		line = append(line, "--pid-space", c.PidSpace)
	}
	return append(line, args...)
}

// reaping is the command line of a command that acts on them.
func (c *CLI) reaping(name string, args []string) []string {
	if c.Backend != "" {
		args = append([]string{"--backend", c.Backend}, args...)
	}
	if c.Backend == "poll" {
		args = append([]string{"--poll-interval", "10ms"}, args...)
	}
	return c.judging(name, args)
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
	Signal         syscall.Signal // if Code is -1

	t testing.TB
}

// Run runs leasereap to its end, with exactly these arguments.
func (c *CLI) Run(args ...string) Result {
	c.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := c.command(args)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	Must(c.t, cmd.Start())
	code := finish(c.t, cmd)
	r := Result{stdout.String(), stderr.String(), code, signalOf(cmd), c.t}
	c.t.Logf("leasereap %q: exit %d\n%.4000s%s", args, r.Code, r.Stdout, r.Stderr)
	if strings.Contains(r.Stdout+r.Stderr, Secret) {
		c.t.Error("the output shows a token")
	}
	return r
}

// finish waits for a started command and returns its exit code, or -1 for a
// signal.
func finish(t testing.TB, cmd *exec.Cmd) int {
	t.Helper()
	overdue := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
	_ = cmd.Wait()
	if !overdue.Stop() {
		t.Errorf("leasereap had not ended after %v", patience)
	}
	return cmd.ProcessState.ExitCode()
}

// Exits checks the exit code.
func (r Result) Exits(code int) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("exit code %d, want %d", r.Code, code)
	}
	return r
}

// EndsBy checks that a signal ended the command.
func (r Result) EndsBy(sig syscall.Signal) Result {
	r.t.Helper()
	if r.Signal != sig {
		r.t.Fatalf("exit code %d and signal %d, want the signal %v", r.Code, r.Signal, sig)
	}
	return r
}

func signalOf(cmd *exec.Cmd) syscall.Signal {
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return status.Signal()
	}
	return 0
}

// Events parses stdout.
func (r Result) Events() Events {
	r.t.Helper()
	return ParseEvents(r.t, r.Stdout)
}

// Sweep runs `leasereap sweep`.
func (c *CLI) Sweep(args ...string) Result {
	c.t.Helper()
	return c.Run(c.reaping("sweep", args)...)
}

// Explain runs `leasereap explain`.
func (c *CLI) Explain(path string) Result {
	c.t.Helper()
	return c.Run(c.judging("explain", []string{path})...)
}

// Status runs `leasereap status`.
func (c *CLI) Status(args ...string) Result {
	c.t.Helper()
	return c.Run(c.judging("status", args)...)
}

// Row is a line of `leasereap status --json`.
type Row struct {
	Path, Source, Verdict, Reason string
	PID                           int
}

// Rows runs `leasereap status --json` and returns its lines by path.
func (c *CLI) Rows(sources ...string) map[string]Row {
	c.t.Helper()
	rows := map[string]Row{}
	for line := range strings.Lines(c.Status(append([]string{"--json"}, sources...)...).Exits(0).Stdout) {
		var row Row
		Must(c.t, json.Unmarshal([]byte(line), &row))
		if _, twice := rows[row.Path]; twice {
			c.t.Errorf("status lists %s twice", row.Path)
		}
		rows[row.Path] = row
	}
	return rows
}
