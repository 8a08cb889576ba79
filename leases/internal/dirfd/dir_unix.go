//go:build unix

package dirfd

import (
	"errors"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/watcher/process"
)

// Dir is an open directory.
type Dir struct {
	fd    int
	local bool          // not Remote
	inode atomic.Uint64 // 0 until Inode is called
}

const dirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC

var euid = uint32(os.Geteuid())

// Open opens a directory by a path, in which links are followed.
func Open(path string) (_ *Dir, err error) {
	d := &Dir{}
	if euid == 0 {
		d.fd, err = openAsRoot(path)
	} else {
		d.fd, err = unix.Open(path, dirFlags, 0)
	}
	if err != nil {
		return nil, fail("open", path, err)
	}
	d.local = !d.Remote()
	return d, nil
}

// Sub opens a directory in d.
func (d *Dir) Sub(name string) (*Dir, error) {
	fd, err := d.open(name, dirFlags)
	if err != nil {
		return nil, err
	}
	return &Dir{fd: fd, local: d.local}, nil
}

func (d *Dir) open(name string, flags int) (int, error) {
	fd, err := openNoMount(d.fd, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC)
	switch {
	case err == nil:
	case errors.Is(err, unix.EXDEV):
		err = ErrMount
	case errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENXIO), errors.Is(err, unix.EOPNOTSUPP):
		err = ErrKind
	}
	return fd, fail("open", name, err)
}

// openThenCompare is openNoMount where the kernel cannot refuse the crossing.
func openThenCompare(dir int, name string, flags int) (int, error) {
	fd, err := unix.Openat(dir, name, flags, 0)
	if err != nil {
		return -1, err
	}
	same, err := sameMount(dir, fd)
	if err == nil && !same {
		err = unix.EXDEV
	}
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// Close closes d.
func (d *Dir) Close() { unix.Close(d.fd) }

// MayStayOpen is false if d has one of the descriptors that have to stay free.
func (d *Dir) MayStayOpen() bool { return d.fd < process.LastingDescriptors() }

// Info describes d itself.
func (d *Dir) Info() (Info, error) {
	info, err := stat(d.fd, "")
	return info, os.NewSyscallError("fstat", err)
}

// Stat describes an entry.
func (d *Dir) Stat(name string) (Info, error) {
	info, err := stat(d.fd, name)
	return info, fail("stat", name, err)
}

// stat describes fd itself if name is empty.
func stat(fd int, name string) (_ Info, err error) {
	var st unix.Stat_t
	if name == "" {
		err = unix.Fstat(fd, &st)
	} else {
		err = unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	return infoOf(&st), err
}

func infoOf(st *unix.Stat_t) Info {
	info := Info{
		ID:   ID{Device: uint64(st.Dev), Inode: st.Ino}, //nolint:unconvert,nolintlint // Dev is narrower on macOS
		Size: st.Size, ModTime: time.Unix(st.Mtim.Unix()),
		Mine: st.Uid == euid, Private: st.Uid == euid && st.Mode&0o022 == 0, UID: st.Uid,
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		info.Kind = Regular
	case unix.S_IFDIR:
		info.Kind = Directory
	case unix.S_IFLNK:
		info.Kind = Symlink
	case unix.S_IFSOCK:
		info.Socket = true
	}
	return info
}

// Readlink returns a symlink's target.
func (d *Dir) Readlink(name string) (string, error) {
	buf := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(d.fd, name, buf)
	return string(buf[:max(n, 0)]), fail("readlink", name, err)
}

// Rename moves an entry within d. It fails with fs.ErrExist if to is taken.
func (d *Dir) Rename(from, to string) error {
	err := renameNoReplace(d.fd, from, to)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINVAL) {
		// NFS and Android: a file that appears between these two is replaced.
		if _, err = d.Stat(to); err == nil {
			err = unix.EEXIST
		} else if errors.Is(err, fs.ErrNotExist) {
			err = unix.Renameat(d.fd, from, d.fd, to)
		}
	}
	return fail("rename", from, err)
}

// Mkdir makes a private directory.
func (d *Dir) Mkdir(name string) error { return fail("mkdir", name, unix.Mkdirat(d.fd, name, 0o700)) }

// Rmdir removes an empty directory. It fails with fs.ErrExist for another.
func (d *Dir) Rmdir(name string) error {
	return fail("rmdir", name, unix.Unlinkat(d.fd, name, unix.AT_REMOVEDIR))
}

// Unlink removes an entry that is not a directory.
func (d *Dir) Unlink(name string) error { return fail("unlink", name, unix.Unlinkat(d.fd, name, 0)) }

// Create makes a private file that did not exist, or leaves nothing.
func (d *Dir) Create(name string, content []byte) error {
	fd, err := unix.Openat(d.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return fail("create", name, err)
	}
	for err == nil && len(content) > 0 {
		var n int
		n, err = unix.Write(fd, content)
		content = content[max(n, 0):]
	}
	if err = errors.Join(err, unix.Close(fd)); err != nil {
		_ = d.Unlink(name)
	}
	return fail("write", name, err)
}
