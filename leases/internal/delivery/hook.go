package delivery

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
	"github.com/leasereap/leasereap/leases/system"
)

// Hook is one source's command, and the events that wait for it.
type Hook struct {
	Command     []string
	Timeout     time.Duration
	Concurrency int

	// These are guarded by the Delivery's mutex.
	waiting []*events.Event
	running int
}

// maxWaiting bounds the runs that wait for one hook.
const maxWaiting = 1 << 14

var (
	errHookBacklog = errors.New("too many runs are waiting")
	errHookTimeout = errors.New("it was killed")
)

// runHook never waits for the command.
func (d *Delivery) runHook(h *Hook, cause *events.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.hookLife.Err() != nil:
	case len(h.waiting) >= maxWaiting:
		d.postHookFailure(cause, errHookBacklog)
	default:
		d.hooks++
		h.waiting = append(h.waiting, cause)
		if h.running < cmp.Or(h.Concurrency, 4) {
			h.running++
			go d.serveHook(h)
		}
	}
}

func (d *Delivery) serveHook(h *Hook) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(h.waiting) > 0 {
		cause := h.waiting[0]
		h.waiting[0], h.waiting = nil, h.waiting[1:]
		d.mu.Unlock()
		err := h.run(d.hookLife, cause)
		d.mu.Lock()
		if err != nil {
			d.postHookFailure(cause, err)
		}
		d.hooks--
		d.signalProgress()
	}
	h.running--
}

func (d *Delivery) postHookFailure(cause *events.Event, err error) {
	reason := "error"
	switch {
	case errors.Is(err, errHookTimeout):
		reason = "timeout"
	case errors.Is(err, errHookBacklog):
		reason = "backlog"
	}
	e := d.newEvent(events.HookFailed, reason, fmt.Sprintf("the hook for %s failed: %v", cause.File.Path, err))
	e.Error.Message, e.File, e.Process.PID = err.Error(), cause.File, cause.Process.PID
	e.Lease.Source, e.Lease.Row, e.Lease.Cause = cause.Lease.Source, cause.Lease.Row, cause.Event.ID
	d.enqueue(queuedEvent{event: e}, true)
}

func (h *Hook) run(ctx context.Context, cause *events.Event) error {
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
	var stderr tail
	command := exec.CommandContext(ctx, h.Command[0], h.Command[1:]...)
	command.Stdin, command.Stderr = &input, &stderr
	command.WaitDelay = time.Second                                          // for a daemon that it leaves holding our pipes
	command.Env = slices.DeleteFunc(command.Environ(), func(v string) bool { // these are for us alone
		return strings.HasPrefix(v, "NOTIFY_SOCKET=") || strings.HasPrefix(v, "WATCHDOG_")
	})
	setProcessAttributes(command)
	switch err := system.Adapt(command).Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("%w after %v", errHookTimeout, timeout)
	case ctx.Err() != nil:
		return errors.New("leasereap stopped before it had run to its end")
	case len(stderr) > 0:
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(stderr)))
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
