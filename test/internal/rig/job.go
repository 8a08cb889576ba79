package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Job is a command that runs beside the test. Its output goes to files, so that
// waiting for it does not wait for the children that it leaves behind.
type Job struct {
	*os.Process

	t     testing.TB
	cmd   *exec.Cmd
	stdin *os.File
	dir   string
	lines int
}

// Command is leasereap with exactly these arguments, not yet started.
func (c *CLI) Command(args ...string) *exec.Cmd {
	c.t.Helper()
	return c.command(args)
}

// Start starts leasereap with exactly these arguments.
func (c *CLI) Start(args ...string) *Job {
	c.t.Helper()
	return StartJob(c.t, c.command(args))
}

// StartJob starts cmd. When the test ends, it is killed and its stdin closed.
func StartJob(t testing.TB, cmd *exec.Cmd) *Job {
	t.Helper()
	j := &Job{t: t, cmd: cmd, dir: TempDir(t)}
	stdin, feed, err := os.Pipe()
	Must(t, err)
	defer stdin.Close()
	stdout, err := os.Create(filepath.Join(j.dir, "stdout"))
	Must(t, err)
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(j.dir, "stderr"))
	Must(t, err)
	defer stderr.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	Must(t, cmd.Start())
	j.Process, j.stdin = cmd.Process, feed
	t.Cleanup(func() {
		j.Kill()
		j.CloseStdin()
		if t.Failed() {
			t.Logf("%.300q wrote:\n%.2000s%.2000s", cmd.Args, j.read("stdout"), j.read("stderr"))
		}
	})
	return j
}

func (j *Job) read(stream string) string {
	text, _ := os.ReadFile(filepath.Join(j.dir, stream))
	return string(text)
}

// Line waits for the next line of stdout.
func (j *Job) Line() string {
	j.t.Helper()
	var lines []string
	j.lines++
	Eventually(j.t, "a line of output", func() bool {
		lines = strings.Split(j.read("stdout"), "\n")
		return len(lines) > j.lines
	})
	return lines[j.lines-1]
}

// Stdout returns the output so far.
func (j *Job) Stdout() string { return j.read("stdout") }

// Stderr returns the diagnostics so far.
func (j *Job) Stderr() string { return j.read("stderr") }

// Send writes to the job's input.
func (j *Job) Send(text string) {
	j.t.Helper()
	_, err := j.stdin.WriteString(text)
	Must(j.t, err)
}

// CloseStdin ends the input of the job, and of all that inherited it.
func (j *Job) CloseStdin() { _ = j.stdin.Close() }

// Kill kills and reaps the job, but not its children.
func (j *Job) Kill() {
	_ = j.cmd.Process.Kill()
	_ = j.cmd.Wait()
}

// Wait waits for the job to end by itself.
func (j *Job) Wait() Result {
	j.t.Helper()
	code := finish(j.t, j.cmd)
	return Result{j.read("stdout"), j.read("stderr"), code, signalOf(j.cmd), j.t}
}

// End closes stdin and waits.
func (j *Job) End() Result {
	j.t.Helper()
	j.CloseStdin()
	return j.Wait()
}
