package hold

import (
	"errors"
	"sync"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
)

// ErrLost is returned by Release if somebody has removed the lease by hand. A
// second holder may then have been let in.
var ErrLost = errors.New("somebody removed the lease while we held it")

// Lease is a lease that this process holds, until Release or its exit.
type Lease struct {
	slot  *leaseSlot
	draft *draft
	loss  *lossWatch
	once  *sync.Once
	err   error
}

// held keeps the garbage collector from closing the lock of a forgotten Lease.
var held sync.Map

func newLease(s *leaseSlot, d *draft) *Lease {
	held.Store(d, nil)
	return &Lease{slot: s, draft: d, loss: newLossWatch(s, d), once: new(sync.Once)}
}

// Lost returns a channel that is closed if somebody removes or replaces the lease, so that the
// holder can stop its work. A loss is noticed at once where the kernel reports folder changes,
// and otherwise within a second. Release closes the channel only if it returns ErrLost.
func (l *Lease) Lost() <-chan struct{} { return l.loss.start() }

// Release gives the lease up. It may be called twice.
func (l *Lease) Release() error {
	return l.end(func() error { return l.slot.removeOwn(l.draft) })
}

// ReleaseOrLeave is Release for a process that is about to exit. If a process that
// inherited the lock through Options.Share still has it after grace, the lease stays,
// and is held until the last such process has exited.
func (l *Lease) ReleaseOrLeave(grace time.Duration) (left bool, err error) {
	err = l.end(func() error {
		if l.draft.lock == nil {
			return l.slot.removeOwn(l.draft)
		}
		l.draft.lock.Close() // not an unlock, which would also take the lock from those who inherited it
		l.draft.lock = nil
		left = l.slot.staysLocked(grace)
		if left {
			return nil
		}
		// With the lock free, a contender in another pid namespace may have taken over.
		if err := l.slot.removeOwn(l.draft); !errors.Is(err, ErrLost) {
			return err
		}
		return nil
	})
	return left, err
}

func (l *Lease) end(release func() error) error {
	l.once.Do(func() {
		defer l.slot.close()
		held.Delete(l.draft)
		l.loss.stop()
		l.err = release()
		if errors.Is(l.err, ErrLost) {
			l.loss.report()
		}
	})
	return l.err
}

func (s *leaseSlot) staysLocked(grace time.Duration) bool {
	entry := lockedEntry(s.name)
	for retry := (lifecycle.Backoff{}); s.folder.Lock(entry) == leases.Held; time.Sleep(retry.Next(time.Now(), 10*time.Millisecond)) {
		if retry.Waited(time.Now()) >= grace {
			return true
		}
	}
	return false
}
