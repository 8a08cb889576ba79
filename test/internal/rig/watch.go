package rig

import (
	"bufio"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Watch is a running `leasereap watch`. It is killed when the test ends, and
// its output is logged if the test failed.
type Watch struct {
	t      testing.TB
	cli    *CLI
	cmd    *exec.Cmd
	stdout *os.File
	stderr transcript
	eof    chan struct{}

	stalled sync.Mutex // held while the reader is stalled
	unstall func()

	mu     sync.Mutex
	events Events
}

// Watch starts the sidecar and waits for its watch-started event.
func (c *CLI) Watch(args ...string) *Watch {
	c.t.Helper()
	cmd := c.command(c.reaping("watch", args))
	stdout, pipe, err := os.Pipe()
	Must(c.t, err)
	w := &Watch{t: c.t, cli: c, cmd: cmd, stdout: stdout, eof: make(chan struct{}), unstall: func() {}}
	cmd.Stdout, cmd.Stderr = pipe, &w.stderr
	Must(c.t, cmd.Start())
	Must(c.t, pipe.Close())
	go w.read()
	c.t.Cleanup(func() {
		events := w.Kill()
		if c.t.Failed() {
			c.t.Logf("leasereap watch %q wrote:\n%v\n%s", args, events[max(0, len(events)-30):], &w.stderr)
		}
	})
	w.Expect(Started, "")
	return w
}

func (w *Watch) read() {
	defer close(w.eof)
	defer w.stdout.Close()
	for lines := bufio.NewReader(w.stdout); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		w.stalled.Lock()
		w.record(line)
		w.stalled.Unlock()
	}
}

func (w *Watch) record(line []byte) {
	e, err := parseEvent(line)
	if err != nil {
		w.t.Error(err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := len(w.events); n > 0 && e.Event.Sequence <= w.events[n-1].Event.Sequence {
		w.t.Errorf("event.sequence did not rise:\n%v%v", w.events[n-1], e)
	}
	w.events = append(w.events, e)
}

// Events returns the events so far.
func (w *Watch) Events() Events {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.events)
}

// Drain returns the events so far, and forgets them.
func (w *Watch) Drain() (events Events) {
	w.mu.Lock()
	defer w.mu.Unlock()
	events, w.events = w.events, nil
	return events
}

// Expect waits for an event that matches as in [Events.Matching], and returns
// the first.
func (w *Watch) Expect(action, path string) Event {
	w.t.Helper()
	var found Events
	Eventually(w.t, action+" "+path, func() bool {
		w.t.Helper()
		ended := w.ended()
		found = w.Events().Matching(action, path)
		if ended && len(found) == 0 {
			w.t.Fatalf("the sidecar's output ended without %s %s", action, path)
		}
		return len(found) > 0
	})
	return found[0]
}

func (w *Watch) ended() bool {
	select {
	case <-w.eof:
		return true
	default:
		return false
	}
}

// Stall stops reading events until Resume, or until the sidecar ends.
func (w *Watch) Stall() {
	w.stalled.Lock()
	w.unstall = sync.OnceFunc(w.stalled.Unlock)
}

// Resume reads on after Stall.
func (w *Watch) Resume() { w.unstall() }

// PID is the sidecar's pid.
func (w *Watch) PID() int { return w.cmd.Process.Pid }

// Stderr returns the diagnostics so far.
func (w *Watch) Stderr() string { return w.stderr.String() }

// HangUp closes the reading end of the sidecar's stdout.
func (w *Watch) HangUp() {
	w.t.Helper()
	Eventually(w.t, "the reader to close the pipe", func() bool {
		interruptRead(w.stdout)
		return w.ended() && !stdoutHasReader(w.t, w.PID())
	})
}

// Stop ends the sidecar cleanly and returns all its events. Windows has no
// signal to send, so there it is killed.
func (w *Watch) Stop() Events {
	w.t.Helper()
	if runtime.GOOS == "windows" {
		return w.Kill()
	}
	return w.StopWith(syscall.SIGTERM)
}

// StopWith sends a signal, checks that the sidecar exits with 0 after a last
// event that says so, and returns all its events.
func (w *Watch) StopWith(sig os.Signal) Events {
	w.t.Helper()
	w.unstall()
	Must(w.t, w.cmd.Process.Signal(sig))
	if code := finish(w.t, w.cmd); code != 0 {
		w.t.Errorf("exit code %d on %v, want 0", code, sig)
	}
	<-w.eof
	events := w.Events()
	if events.Count(Stopped, "") != 1 || events[len(events)-1].Event.Action != Stopped {
		w.t.Errorf("want one %s, as the last event", Stopped)
	}
	return events
}

// Kill gives the sidecar no chance to tidy up, and returns all its events.
func (w *Watch) Kill() Events {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait()
	w.unstall()
	<-w.eof
	return w.Events()
}

// Reload sends SIGHUP, and returns the sidecar's answer on stderr.
func (w *Watch) Reload() (answer string) {
	w.t.Helper()
	before := len(w.stderr.String())
	Must(w.t, w.cmd.Process.Signal(syscall.SIGHUP))
	Eventually(w.t, "an answer to SIGHUP", func() bool {
		answer = w.stderr.String()[before:]
		return strings.HasSuffix(answer, "\n")
	})
	return answer
}

// transcript is output that may be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// CLI is the one that started the sidecar.
func (w *Watch) CLI() *CLI { return w.cli }
