// Package owner answers "is that process still alive?" without the mistakes of
// kill -0: a reused pid, a zombie, a reboot, another host, a stepped clock.
//
// Capture a [leases.Owner] with [Identify], store it (it marshals to JSON), and
// ask about it later, from any process.
package owner

import (
	"context"
	"errors"
	"fmt"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/evidence"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/internal/waiter"
	"github.com/leasereap/leasereap/watcher/process"
)

// ErrUnknown is returned for a process that is hidden from us, or on another host.
var ErrUnknown = errors.New("the process cannot be seen from here")

// Identify captures the identity of a running process. The error is
// [process.ErrGone] if there is none with that pid.
func Identify(pid int) (leases.Owner, error) {
	site, _, err := evidence.Here()
	if err != nil {
		return leases.Owner{}, err
	}
	info := process.Inspect(pid)
	switch info.State {
	case process.Running:
		return leases.Owner{
			PID: pid, Start: leases.Fingerprint{OS: site.Kernel(), Value: info.Start},
			Boot: site.Boot, Host: site.Host, Namespace: site.Namespace,
		}, nil
	case process.Hidden:
		return leases.Owner{}, fmt.Errorf("pid %d: %w", pid, ErrUnknown)
	default:
		return leases.Owner{}, fmt.Errorf("pid %d: %w", pid, process.ErrGone)
	}
}

// Check says whether the process is alive, dead or unknown. It sends no signal.
func Check(o leases.Owner) leases.Verdict {
	w, entry, err := newWaiter(o)
	if err != nil { // /proc is not that of our pid namespace
		return leases.Verdict{State: leases.Unknown, Reason: leases.OtherNamespace}
	}
	return w.Judge(entry)
}

// Wait blocks until the process is dead, and returns nil. It returns the error of ctx if
// that ends first, or ErrUnknown if the exit cannot be observed from here. The process
// need not be our child.
func Wait(ctx context.Context, o leases.Owner) error {
	w, entry, err := newWaiter(o)
	if err != nil {
		return err
	}
	defer w.Close()
	for {
		switch verdict := w.Judge(entry); {
		case verdict.State == leases.Dead:
			return nil
		case verdict.State == leases.Unknown && !lifecycle.Watchable(verdict.Reason):
			return fmt.Errorf("%w: %s", ErrUnknown, verdict.Reason)
		}
		if err := w.Sleep(ctx); err != nil {
			return err
		}
	}
}

func newWaiter(o leases.Owner) (*waiter.Waiter, store.Entry, error) {
	var entry store.Entry
	site, contained, err := evidence.Here()
	entry.Owner, entry.NativePID = o, true
	if contained {
		site.Sharing = leases.BeyondContainer
	}
	return &waiter.Waiter{Site: site}, entry, err
}
