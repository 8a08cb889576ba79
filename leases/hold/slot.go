package hold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/evidence"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/internal/waiter"
	"github.com/leasereap/leasereap/leases/owner"
	"github.com/leasereap/leasereap/leases/system"
)

// leaseSlot is the path that contenders compete for. Three rules keep it to one
// holder: a lease appears only by a rename that cannot replace another; it is
// removed only under its guard, after a recheck; and it is removed only by its
// owner, or once that is dead.
type leaseSlot struct {
	path              string // as the caller spells it
	absolute, name    string
	format            *formats.Format
	folder            *store.Folder
	site              leases.Site
	waiter            *waiter.Waiter
	pendingTombstones []store.Tombstone // deleted in close, so that they delay no takeover
}

// guardTimeout is how long to wait for a lease's guard, the lock on its directory that
// is taken to remove it. A process needs the guard for microseconds, so after this long
// we assume that it is frozen.
const guardTimeout = 5 * time.Second

var ownFormat = sync.OnceValues(func() (*formats.Format, error) { return formats.Preset("leasereap") })

func openSlot(path string, create bool) (*leaseSlot, error) {
	format, err := ownFormat()
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	parent, name := filepath.Dir(absolute), filepath.Base(absolute)
	if path == "" || parent == absolute || strings.HasPrefix(name, store.Prefix) {
		return nil, fmt.Errorf("%q cannot be the path of a lease", path)
	}
	dir, err := dirfd.Open(parent)
	if create && errors.Is(err, fs.ErrNotExist) {
		if err = system.MkdirAll(parent, 0o700); err == nil {
			dir, err = dirfd.Open(parent)
		}
	}
	if err != nil {
		return nil, err
	}
	s := &leaseSlot{path: path, absolute: absolute, name: name, format: format}
	s.folder = &store.Folder{Dir: dir, Formats: []*formats.Format{format}, Only: name, Literal: true}
	s.site, err = evidence.SiteOf(dir)
	if err != nil {
		dir.Close()
		return nil, err
	}
	if resolved, err := dirfd.Resolve(parent); err == nil {
		parent = resolved
	}
	s.waiter = &waiter.Waiter{Site: s.site, Store: s.folder, Folder: evidence.Folder{Dir: dir, Path: parent}}
	return s, nil
}

func (s *leaseSlot) close() {
	s.waiter.Close()
	for _, tombstone := range s.pendingTombstones {
		if s.folder.Abandoned(tombstone) {
			_ = s.folder.DeleteAll(tombstone) // the name is free either way
		}
	}
	s.folder.DeleteLeftovers(func(e store.Entry) bool {
		return (&waiter.Waiter{Site: s.site, Store: s.folder}).Judge(e).State == leases.Dead
	})
	s.folder.Dir.Close()
}

// take publishes the draft, or discards it.
func (s *leaseSlot) take(ctx context.Context, d *draft, wait time.Duration) error {
	waitCtx := ctx
	if wait >= 0 {
		var cancel context.CancelFunc
		waitCtx, cancel = context.WithTimeout(ctx, wait)
		defer cancel()
	}
	published, err := false, ctx.Err()
	if err == nil {
		published, err = s.contend(waitCtx, d)
	}
	if !published {
		s.discard(d)
	}
	if _, busy := errors.AsType[*BusyError](err); busy && ctx.Err() != nil {
		return errors.Join(ctx.Err(), err)
	}
	return err
}

func (s *leaseSlot) contend(ctx context.Context, d *draft) (published bool, err error) {
	for retry := (lifecycle.Backoff{}); ; {
		if d.claim { // on every try, as the process may exit while we wait
			if v := owner.Check(d.Owner); v.Reason != leases.Confirmed {
				return false, fmt.Errorf("cannot take %s for pid %d, which is %v", s.path, d.PID, v)
			}
		}
		err := s.folder.Dir.Rename(d.name, s.name)
		switch {
		case err == nil && d.Lock && d.lock == nil: // Windows locks after the rename; until then the owner's identity protects the lease
			if err = s.lock(d, s.name); err != nil {
				err = errors.Join(err, s.removeOwn(d))
			}
			return true, err
		case err == nil:
			return true, nil
		case errors.Is(err, store.ErrBusy) && pause(&retry):
			continue
		case !errors.Is(err, fs.ErrExist):
			return false, fmt.Errorf("cannot take %s: %w", s.path, err)
		}
		entry, err := s.read()
		if errors.Is(err, store.ErrAbsent) {
			continue
		} else if err != nil {
			return false, err
		}
		verdict := s.waiter.Judge(entry)
		switch {
		case verdict.State == leases.Dead:
			switch err := s.withdraw(entry, s.folder.TakeOver); {
			case err == nil, errors.Is(err, store.ErrChanged):
			case isTransient(err) && (pause(&retry) || ctx.Err() == nil):
			default:
				return false, fmt.Errorf("cannot take over %s from dead pid %d: %w", s.path, entry.Owner.PID, err)
			}
		case d.claim && claimedFor(entry, d.Owner):
			return false, nil
		case ctx.Err() != nil:
			return false, s.busy(entry, verdict)
		default:
			retry = lifecycle.Backoff{}
			if s.awaitTurn(ctx, d) {
				continue
			}
			if err := s.waiter.Sleep(ctx); err != nil && ctx.Err() == nil {
				return false, err
			}
		}
	}
}

// read returns the lease in the slot. Anything there that is not a lease is an
// error.
func (s *leaseSlot) read() (store.Entry, error) {
	var before dirfd.Info
	for range 3 {
		var err error
		before, err = s.folder.Dir.Stat(s.name)
		if errors.Is(err, fs.ErrNotExist) {
			return store.Entry{}, store.ErrAbsent
		} else if err != nil {
			return store.Entry{}, err
		}
		entry, err := s.folder.Read(s.name)
		if (err != nil || entry.Problem != "") && s.folder.Repair(s.name) {
			time.Sleep(time.Millisecond) // another contender may be repairing it
			return entry, store.ErrAbsent
		}
		if err == nil {
			return entry, nil
		}
		// Not a lease, unless it was being replaced as we looked.
		if after, _ := s.folder.Dir.Stat(s.name); after != before {
			return entry, store.ErrAbsent
		}
	}
	return store.Entry{}, fmt.Errorf("%s is %v, not a lease of ours: a lease needs a name that nothing else has", s.path, before.Kind)
}

func (s *leaseSlot) withdraw(entry store.Entry, capture func(store.Entry) (store.Tombstone, error)) error {
	tombstone, err := capture(entry)
	if err == nil {
		s.pendingTombstones = append(s.pendingTombstones, tombstone)
		if !entry.Locks {
			s.deleteNote()
		}
	}
	return err
}

// remove withdraws the lease in the slot, unless allow returns an error.
func (s *leaseSlot) remove(allow func(store.Entry) error) error {
	for retry := (lifecycle.Backoff{}); ; {
		entry, err := s.read()
		if err == nil {
			err = allow(entry)
		}
		if err == nil {
			err = s.withdraw(entry, s.folder.Withdraw)
		}
		if !isTransient(err) && !errors.Is(err, store.ErrChanged) || !pause(&retry) {
			return err
		}
	}
}

// removeOwn removes our own lease. The unlock comes last, as it wakes the waiters.
func (s *leaseSlot) removeOwn(d *draft) error {
	defer d.unlock()
	if !dirfd.MovesWhileOpen {
		d.unlock()
	}
	err := s.remove(func(entry store.Entry) error {
		if info, err := s.folder.Dir.Stat(s.name); err != nil || info.ID != d.id || !sameOwner(entry.Owner, d.Owner) {
			return store.ErrAbsent
		}
		return nil
	})
	if errors.Is(err, store.ErrAbsent) {
		return fmt.Errorf("%s: %w", s.path, ErrLost)
	} else if err != nil {
		return fmt.Errorf("cannot release %s: %w", s.path, err)
	}
	return nil
}

func (s *leaseSlot) unclaim(holders []leases.Owner) error {
	err := s.remove(func(entry store.Entry) error {
		theirs := slices.ContainsFunc(holders, func(o leases.Owner) bool { return claimedFor(entry, o) })
		if verdict := s.waiter.Judge(entry); !theirs && verdict.State != leases.Dead {
			return s.busy(entry, verdict)
		}
		return nil
	})
	if errors.Is(err, store.ErrAbsent) {
		return nil
	}
	return err
}

func claimedFor(entry store.Entry, o leases.Owner) bool {
	return !entry.Locks && entry.Command.PID == 0 && sameOwner(entry.Owner, o)
}

// sameOwner ignores the host's name, which may change under a running process.
func sameOwner(a, b leases.Owner) bool {
	a.Host = b.Host
	return a == b
}

func isTransient(err error) bool {
	return errors.Is(err, store.ErrBusy) || errors.Is(err, store.ErrLocked)
}

// pause sleeps while another process briefly holds a lease's guard, and reports
// whether it is still worth trying.
func pause(retry *lifecycle.Backoff) bool {
	time.Sleep(retry.Next(time.Now(), 50*time.Millisecond))
	return retry.Waited(time.Now()) < guardTimeout
}
