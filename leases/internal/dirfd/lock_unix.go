//go:build unix

package dirfd

import (
	"errors"
	"io/fs"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// reserve prefers a file lease, which no program can notice but by a short wait.
// There is none on macOS, on a network filesystem or on another user's file. macOS
// reports flock's locks with the others. On Linux, only taking one for an instant is sure to show it.
func (f File) reserve(local bool) Sharing {
	if sharing := f.lease(local); sharing != Unchecked {
		return sharing
	}
	if f.RangeLocked() || runtime.GOOS != "darwin" && errors.Is(f.probe(unix.LOCK_EX), ErrLocked) {
		return InUse
	}
	return Unchecked
}

// RangeLocked reports whether anyone holds an fcntl lock on any part of the file.
func (f File) RangeLocked() bool {
	query := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(uintptr(f.fd), unix.F_GETLK, &query) == nil && query.Type != unix.F_UNLCK
}

func (f File) lease(local bool) Sharing {
	if !local {
		return Unchecked
	}
	switch err := setLease(f.fd, unix.F_WRLCK); {
	case err == nil:
		return Reserved
	case errors.Is(err, unix.EAGAIN):
		return InUse
	default:
		return Unchecked
	}
}

// Awaited reports whether an open is waiting for a Reserved file. Asking for the
// lease again tells that; F_GETLEASE would also count an open that has given up.
func (f File) Awaited() bool { return f.lease(true) != Reserved }

func (f File) probe(how int) error {
	err := flock(f.fd, how|unix.LOCK_NB)
	if err == nil {
		// Closing is not enough: a child being forked shares the descriptor.
		_ = flock(f.fd, unix.LOCK_UN)
	}
	return err
}

// Guard keeps others from locking a file or directory in d, or fails with
// ErrLocked. It creates nothing, and one that does not exist has no holder.
//
// Where it can, it holds off the opening of the file rather than take its lock,
// which would make a program's flock -n fail. A file that is open then counts as
// locked, unless evenIfOpen is set. With ReserveWithoutLease it always takes the lock.
func (d *Dir) Guard(name string, access Access, evenIfOpen bool) (release func(), err error) {
	f, err := d.Open(name, Read)
	if errors.Is(err, ErrKind) {
		f.fd, err = d.open(name, dirFlags)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return func() {}, nil
	} else if err != nil {
		return nil, err
	}
	f.Sharing = f.lease(d.local && f.Kind == Regular && access == Reserve)
	switch {
	case f.Sharing == Reserved:
		return f.Close, nil
	case f.Sharing == InUse && !evenIfOpen:
		err = ErrLocked
	default:
		err = flock(f.fd, unix.LOCK_EX|unix.LOCK_NB)
	}
	if err != nil {
		f.Close()
		return nil, fail("lock", name, err)
	}
	return func() {
		_ = flock(f.fd, unix.LOCK_UN)
		f.Close()
	}, nil
}

func flock(fd, how int) error {
	for {
		switch err := unix.Flock(fd, how); {
		case err == nil:
			return nil
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EWOULDBLOCK):
			return ErrLocked
		default:
			return os.NewSyscallError("flock", err)
		}
	}
}
