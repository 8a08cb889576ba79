package reaper

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/leasereap/leasereap/leases/events"
)

// Hook is a command to run for each of a source's lease-reclaimed and
// lease-stale events, once that is written. It gets the event on stdin. A dry
// run runs no hook.
type Hook struct {
	// Command is the program and its arguments. No shell sees them.
	Command []string
	// Timeout is when it is killed. The default is 30 seconds.
	Timeout time.Duration
	// Concurrency is how many may run at once. The default is 4.
	Concurrency int
}

// hookQueue is the state of one source's hook. It is the loop's.
type hookQueue struct {
	waiting []*events.Event
	running int
}

// hookRun is a hook that has ended.
type hookRun struct {
	source *source
	cause  *events.Event
	err    error
}

var (
	errHookBacklog = errors.New("too many runs are waiting")
	errHookTimeout = errors.New("it was killed")
)

func (l *loop) hook(s *source, cause *events.Event) {
	if len(s.Hook.Command) == 0 || l.DryRun || l.hookLife.Err() != nil {
		return
	}
	if len(s.hooks.waiting) >= outboxSize {
		l.hookFailed(cause, errHookBacklog)
		return
	}
	l.hooks++
	s.hooks.waiting = append(s.hooks.waiting, cause)
	l.startHooks(s)
}

func (l *loop) startHooks(s *source) {
	for q := &s.hooks; len(q.waiting) > 0 && q.running < cmp.Or(s.Hook.Concurrency, 4); q.running++ {
		cause := q.waiting[0]
		q.waiting[0], q.waiting = nil, q.waiting[1:]
		go func() { l.hookRuns <- hookRun{s, cause, s.Hook.run(l.hookLife, cause)} }()
	}
}

func (l *loop) hookEnded(run hookRun) {
	l.hooks--
	if run.source.hooks.running--; run.err != nil {
		l.hookFailed(run.cause, run.err)
	}
	l.startHooks(run.source)
}

func (l *loop) hookFailed(cause *events.Event, err error) {
	reason := "error"
	switch {
	case errors.Is(err, errHookTimeout):
		reason = "timeout"
	case errors.Is(err, errHookBacklog):
		reason = "backlog"
	}
	e := l.event(events.HookFailed, reason, fmt.Sprintf("the hook for %s failed: %v", cause.File.Path, err))
	e.Error.Message, e.File, e.Process.PID = err.Error(), cause.File, cause.Process.PID
	e.Lease.Source, e.Lease.Row, e.Lease.Cause = cause.Lease.Source, cause.Lease.Row, cause.Event.ID
	l.post(&letter{event: e}, true)
}

func (h Hook) run(ctx context.Context, cause *events.Event) error {
	if ctx.Err() != nil {
		return errors.New("it was not run, as leasereap stopped")
	}
	timeout := cmp.Or(h.Timeout, 30*time.Second)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var input bytes.Buffer
	if err := events.JSON(&input).Write(*cause); err != nil {
		return err
	}
	var complaint tail
	command := exec.CommandContext(ctx, h.Command[0], h.Command[1:]...)
	command.Stdin, command.Stderr = &input, &complaint
	command.WaitDelay = time.Second                                          // for a daemon that it leaves holding our pipes
	command.Env = slices.DeleteFunc(command.Environ(), func(v string) bool { // these are for us alone
		return strings.HasPrefix(v, "NOTIFY_SOCKET=") || strings.HasPrefix(v, "WATCHDOG_")
	})
	killAsGroup(command)
	switch err := command.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("%w after %v", errHookTimeout, timeout)
	case ctx.Err() != nil:
		return errors.New("leasereap stopped before it had run to its end")
	case len(complaint) > 0:
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(complaint)))
	default:
		return err
	}
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = bytes.Clone((*t)[max(len(*t)-300, 0):])
	return len(p), nil
}
