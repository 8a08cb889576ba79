//go:build unix

package dirfd

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// File is a regular file, open for reading.
type File struct {
	Info
	fd  int
	sys calls
}

// Open opens a regular file in d. Anything else is ErrKind.
func (d *Dir) Open(name string) (File, error) {
	fd, err := d.open(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return File{}, err
	}
	info, err := d.sys.stat(fd, "")
	if err == nil && info.Kind != Regular {
		err = ErrKind
	}
	if err != nil {
		unix.Close(fd)
		return File{}, fail("open", name, err)
	}
	return File{info, fd, d.sys}, nil
}

// OpenIn opens a regular file in a directory in d.
func (d *Dir) OpenIn(sub, name string) (File, error) {
	if !hasOpenat2() {
		return d.openInSteps(sub, name)
	}
	return d.Open(sub + "/" + name)
}

// Close closes f.
func (f File) Close() { f.sys.close(f.fd) }

// Content reads the file in one call. It asks for a byte more than Size, so
// that a file which has grown since Open does not pass for its first part.
func (f File) Content() ([]byte, error) {
	buf := make([]byte, f.Size+1)
	n, err := f.sys.read(f.fd, buf)
	return buf[:max(n, 0)], os.NewSyscallError("read", err)
}

// Locked reports whether anyone holds a lock of either family on the file. The
// flock half takes the lock for an instant, so ask only about a dead record.
func (f File) Locked() bool {
	return f.sys.rangeLocked(f.fd) || errors.Is(f.probe(unix.LOCK_EX), ErrLocked)
}

func (f File) probe(how int) error {
	err := flock(f.sys, f.fd, how|unix.LOCK_NB)
	if err == nil {
		// Closing is not enough: a child being forked shares the descriptor.
		_ = flock(f.sys, f.fd, unix.LOCK_UN)
	}
	return err
}

// Guard takes an exclusive flock on a file or directory in d, or fails with
// ErrLocked. It creates nothing, and one that does not exist has no holder.
func (d *Dir) Guard(name string) (release func(), err error) {
	fd, err := d.open(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if errors.Is(err, fs.ErrNotExist) {
		return func() {}, nil
	} else if err != nil {
		return nil, err
	}
	if err := flock(d.sys, fd, unix.LOCK_EX|unix.LOCK_NB); err != nil {
		unix.Close(fd)
		return nil, fail("lock", name, err)
	}
	return func() {
		_ = flock(d.sys, fd, unix.LOCK_UN)
		unix.Close(fd)
	}, nil
}

func flock(sys calls, fd, how int) error {
	for {
		switch err := sys.flock(fd, how); {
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
