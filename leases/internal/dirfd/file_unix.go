//go:build unix

package dirfd

import (
	"errors"
	"os"
	"path"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// File is a regular file, open for reading.
type File struct {
	Info
	Sharing Sharing
	fd      int
}

// Open opens a regular file in d. Anything else is ErrKind, and is not opened:
// that would wake a FIFO's writer, or reset a device.
func (d *Dir) Open(name string, access Access) (File, error) {
	var f File
	info, err := stat(d.fd, name)
	if errors.Is(err, unix.ENOTDIR) || err == nil && info.Kind != Regular {
		err = ErrKind
	}
	if err != nil {
		return File{}, fail("open", name, err)
	}
	f.fd, err = d.openPastLease(name)
	if err != nil {
		return File{}, err
	}
	if access == Reserve {
		f.Sharing = f.reserve(d.local)
	}
	f.Info, err = stat(f.fd, "")
	if err == nil && f.Kind != Regular {
		err = ErrKind
	}
	if err != nil {
		f.Close()
		return File{}, fail("open", name, err)
	}
	if (access == Ask || access == ReserveWithoutLease) && (f.RangeLocked() || f.hasUser(path.Base(name), access == Ask)) {
		f.Sharing = InUse
	}
	return f, nil
}

// openPastLease waits out another sidecar's Reserve. A blocking open would do
// that by itself, but would also hang on a FIFO that has just taken the name.
func (d *Dir) openPastLease(name string) (int, error) {
	for pause := 50 * time.Microsecond; ; pause *= 2 {
		fd, err := d.open(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
		if !errors.Is(err, unix.EWOULDBLOCK) || pause > time.Second/4 {
			return fd, err
		}
		time.Sleep(pause)
	}
}

// OpenIn opens a regular file in a directory in d.
func (d *Dir) OpenIn(sub, name string, access Access) (File, error) {
	if !hasOpenat2() {
		return d.openInSteps(sub, name, access)
	}
	return d.Open(sub+"/"+name, access)
}

// Close closes f.
func (f File) Close() {
	if f.Sharing == Reserved { // closing is not enough: a child being forked shares the descriptor
		_ = setLease(f.fd, unix.F_UNLCK)
	}
	unix.Close(f.fd)
}

// Content reads the file in one call. It asks for a byte more than Size, so
// that a file which has grown since Open does not pass for its first part.
func (f File) Content() ([]byte, error) {
	buf := make([]byte, f.Size+1)
	n, err := unix.Pread(f.fd, buf, 0)
	return buf[:max(n, 0)], os.NewSyscallError("read", err)
}

// ChangeTime is when the file's content or its metadata last changed.
func (f File) ChangeTime() (time.Time, error) {
	var st unix.Stat_t
	err := unix.Fstat(f.fd, &st)
	return time.Unix(st.Ctim.Unix()), os.NewSyscallError("fstat", err)
}

// OpenNoFollow cannot be led elsewhere, or made to wait, by an entry that was
// replaced with a link or a pipe.
func OpenNoFollow(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
}
