// Package chain joins back ends into one, in which each is the fallback for those before it.
package chain

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/leasereap/leasereap/fallback"
	"github.com/leasereap/leasereap/watcher/process"
)

// Mechanism is a way to make a back end.
type Mechanism struct {
	Name string
	Open func(chan<- process.Exit) (process.Backend, error)
}

// Poll is the mechanism that cannot fail. The default interval is a second.
func Poll(interval time.Duration) Mechanism {
	return Mechanism{"poll", func(exits chan<- process.Exit) (process.Backend, error) {
		return fallback.New(exits, cmp.Or(max(interval, 0), time.Second)), nil
	}}
}

// Unprivileged lists the mechanisms that any process may use, the best first.
func Unprivileged(interval time.Duration) []Mechanism {
	// Android before 12 answers the pidfd calls with SIGSYS, so on Android pidfd is used
	// only if it is asked for by name.
	if runtime.GOOS == "android" {
		return []Mechanism{Poll(interval), Native}
	}
	return []Mechanism{Native, Poll(interval)}
}

// Chain is a list of back ends, each opened when those before it first fail.
type Chain struct {
	name       string
	onFallback func(to string, cause error)
	exits      chan process.Exit

	mu       sync.Mutex
	open     []namedBackend
	untried  []Mechanism
	degraded bool
}

// New opens the first mechanism that works. Poll has to be among them. With needFirst,
// it is an error if the first does not work. onFallback may be nil.
func New(mechanisms []Mechanism, needFirst bool, onFallback func(to string, cause error)) (*Chain, error) {
	c := &Chain{onFallback: onFallback, exits: make(chan process.Exit, 256), untried: mechanisms}
	cause := c.openNext()
	if cause != nil && needFirst {
		return nil, cause
	}
	for len(c.open) == 0 {
		cause = joinCauses(cause, c.openNext())
	}
	c.name = c.open[0].name
	c.reportFallback(c.name, cause)
	return c, nil
}

type namedBackend struct {
	name string
	process.Backend
}

// Name is the back end that Watch tries first.
func (c *Chain) Name() string { return c.name }

// Exits delivers one Exit for each successful Watch.
func (c *Chain) Exits() <-chan process.Exit { return c.exits }

func (c *Chain) openNext() error {
	m := c.untried[0]
	c.untried = c.untried[1:]
	backend, err := m.Open(c.exits)
	if err != nil {
		return fmt.Errorf("back end %s: %w", m.Name, err)
	}
	c.open = append(c.open, namedBackend{m.Name, backend})
	return nil
}

// joinCauses adds why one more back end was skipped. Either error may be nil.
func joinCauses(cause, next error) error {
	if cause == nil || next == nil {
		return cmp.Or(cause, next)
	}
	return fmt.Errorf("%w; %w", cause, next)
}

func (c *Chain) reportFallback(fallbackBackend string, cause error) {
	if cause != nil && !c.degraded && c.onFallback != nil {
		c.degraded = true
		c.onFallback(fallbackBackend, cause)
	}
}

// Watch uses the first back end that can watch the process.
func (c *Chain) Watch(id process.Identity) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var cause error
	for i := 0; ; i++ {
		for i == len(c.open) && len(c.untried) > 0 {
			cause = joinCauses(cause, c.openNext())
		}
		if i == len(c.open) {
			return cmp.Or(cause, errors.New("the watcher is closed"))
		}
		switch err := c.open[i].Watch(id); {
		case err == nil:
			c.reportFallback(c.open[i].name, cause)
			return nil
		case errors.Is(err, process.ErrGone):
			return err
		case cause == nil:
			cause = fmt.Errorf("back end %s: %w", c.open[i].name, err)
		}
	}
}

// Confirm implements watcher.Watcher. Only the first back end is asked.
func (c *Chain) Confirm(id process.Identity) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.open) == 0 {
		return false
	}
	first, ok := c.open[0].Backend.(interface{ Confirm(process.Identity) bool })
	return ok && first.Confirm(id)
}

// Unwatch implements process.Backend.
func (c *Chain) Unwatch(id process.Identity) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.open {
		l.Unwatch(id)
	}
}

// Close implements process.Backend.
func (c *Chain) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var err error
	for _, l := range c.open {
		err = errors.Join(err, l.Close())
	}
	c.open, c.untried = nil, nil
	return err
}
