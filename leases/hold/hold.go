// Package hold takes leases that cannot go stale.
//
// A lease is a directory that names its owner exactly, and holds a lock that the
// kernel drops when the owner dies. A contender takes a dead lease over by
// itself; no sidecar is needed. Contenders have to run as one user.
package hold

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/owner"
)

// Options says how to contend for a lease. The zero value tries once.
type Options struct {
	// Wait is how long to wait for a holder to release or die. A negative value
	// waits for as long as the context allows.
	Wait time.Duration
	// Label says what the lease is for. Refusals, status and events show it. It is
	// UTF-8 text of at most 256 bytes.
	Label string
	// Share, if not nil, is called by Acquire before it contends. It starts a
	// process that is to keep the lease held even if ours is killed, and returns
	// its pid. The process may inherit lock, which is nil on Windows and on
	// network filesystems, and must do no work until Acquire has returned.
	Share func(lock *os.File) (pid int, err error)
}

// Acquire takes the lease at path for this process, and makes its folder if need
// be. If somebody else keeps it, the error is a *BusyError.
//
// If a wait is cancelled or times out, one thread stays blocked until that holder
// releases its lock.
func Acquire(ctx context.Context, path string, o Options) (*Lease, error) {
	self, err := owner.Identify(os.Getpid())
	if err != nil {
		return nil, err
	}
	s, err := openSlot(path, true)
	if err != nil {
		return nil, err
	}
	d, err := s.draft(self, true, o)
	if err == nil {
		err = s.take(ctx, d, o.Wait)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return newLease(s, d), nil
}

// Claim takes the lease at path on behalf of another process, which holds it until
// it exits or Unclaim is called. Such a lease has no kernel lock and relies on the
// process's identity alone. Claiming it again for the same process is no error.
func Claim(ctx context.Context, path string, holder leases.Owner, o Options) error {
	if o.Share != nil {
		return errors.New("hold: Options.Share works only with Acquire")
	}
	s, err := openSlot(path, true)
	if err != nil {
		return err
	}
	defer s.close()
	d, err := s.draft(holder, false, o)
	if err != nil {
		return err
	}
	if err = s.take(ctx, d, o.Wait); err == nil {
		s.noteClaim(holder)
	}
	return err
}

// Unclaim removes the lease at path if it was claimed for one of holders, or if its owner is
// dead. It returns nil if there is no lease, and a *BusyError for anybody else's.
func Unclaim(path string, holders ...leases.Owner) error {
	s, err := openSlot(path, false)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer s.close()
	return s.unclaim(holders)
}
