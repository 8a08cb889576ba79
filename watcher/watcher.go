// Package watcher tells you when a process exits, whether or not it is your
// child. It chooses among the mechanisms that the kernel offers, and knows
// nothing of leases.
package watcher

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leasereap/leasereap/watcher/internal/chain"
	"github.com/leasereap/leasereap/watcher/process"
)

// Watcher reports the exits of the processes that it is asked to watch.
type Watcher interface {
	process.Backend
	// Confirm is Watch for an identity that the caller has not just inspected. It
	// watches the process and reports true only if it finds it running with that
	// start. False proves nothing, since not every back end can check.
	Confirm(process.Identity) bool
	// Exits delivers one Exit for each successful Watch. It is never closed.
	Exits() <-chan process.Exit
	// Name is the back end that Watch tries first.
	Name() string
}

// Options chooses a back end. The zero value takes the best one that works.
type Options struct {
	// Backend is "auto" or one of Backends. If one that is named cannot work,
	// New fails.
	Backend string
	// Interval is the period of the poll back end. The default is a second.
	Interval time.Duration
	// Early makes the ebpf back end report a process as soon as its last thread
	// begins to exit. Its memory, ports and kernel locks may still be held then.
	Early bool
	// Degraded, if not nil, is called from New or Watch the first time that a
	// fallback back end is used instead of the preferred one.
	Degraded func(to string, cause error)
}

// Backends names the back ends of this OS, in the order that "auto" tries them.
func Backends() []string {
	var names []string
	for _, m := range mechanisms(Options{}) {
		names = append(names, m.Name)
	}
	return names
}

// Check returns an error for options that could not work on any machine of this OS.
func (o Options) Check() error {
	switch {
	case o.Backend != "" && o.Backend != "auto" && !slices.Contains(Backends(), o.Backend):
		return fmt.Errorf("back end %q does not exist on this OS, which has %s", o.Backend, strings.Join(Backends(), ", "))
	case o.Early && o.Backend != "ebpf":
		return errors.New("--early needs --backend ebpf")
	}
	return nil
}

// New starts a Watcher. If its back end cannot watch a process, for example because
// descriptors have run out, the next back end that can is used for that process.
// Polling is the last.
func New(o Options) (Watcher, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	list, i := mechanisms(o), slices.Index(Backends(), o.Backend)
	named := i >= 0
	if named {
		list = []chain.Mechanism{list[i], chain.Poll(o.Interval)}
	}
	c, err := chain.New(list, named, o.Degraded)
	if err != nil {
		return nil, err
	}
	return c, nil
}
