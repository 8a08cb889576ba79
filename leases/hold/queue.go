package hold

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/internal/waiter"
)

// Waiters form a queue, so that a release wakes one of them and not all. Each has a draft whose
// lock it keeps until it has had its turn, has given up or has died. So each waits for the lock of
// the draft before its own. The queue only saves work: the rename still decides who gets the lease.

// queuePoll is how often a waiter checks whether it has to pass one before it that has been stopped.
const queuePoll = time.Second

// draftPrefix starts the names of the drafts for this lease.
func (s *leaseSlot) draftPrefix() string {
	return store.Draft + store.SumOf([]byte(s.name)).String()[:8] + "-"
}

// draftName sorts after those of earlier waiters.
func (s *leaseSlot) draftName(d *draft) string {
	return fmt.Sprintf("%s%016x-%s", s.draftPrefix(), d.Created.UnixNano(), d.Token)
}

// awaitTurn returns false at once if no waiter is before this one.
func (s *leaseSlot) awaitTurn(ctx context.Context, d *draft) bool {
	var before []string
	prefix := s.draftPrefix()
	for name, err := range s.folder.Dir.Names() {
		if err == nil && strings.HasPrefix(name, prefix) && name < d.name {
			before = append(before, name)
		}
	}
	slices.Sort(before)
	for _, name := range slices.Backward(before) {
		file, err := s.folder.OpenLock(lockedEntry(name))
		if err != nil {
			continue
		}
		if errors.Is(file.Held(), dirfd.ErrLocked) {
			s.awaitUnlock(ctx, file)
			return true
		}
		file.Close()
	}
	return false
}

// awaitUnlock closes the file. It also returns if the lease is free, or has no lock, at two polls
// in a row. One is not enough, since the lease is free for a moment between any two holders.
func (s *leaseSlot) awaitUnlock(ctx context.Context, file dirfd.File) {
	unlocked := waiter.Unlocked(file)
	for freePolls := 0; freePolls < 2; {
		select {
		case <-unlocked:
			return
		case <-ctx.Done():
			return
		case <-time.After(queuePoll):
		}
		freePolls++
		if s.folder.Lock(lockedEntry(s.name)) == leases.Held {
			freePolls = 0
		}
	}
}

// lockedEntry stands for a lease or draft that has a lock file.
func lockedEntry(name string) store.Entry {
	e := store.Entry{Name: name}
	e.Locks = true
	return e
}
