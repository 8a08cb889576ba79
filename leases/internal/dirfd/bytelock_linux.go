package dirfd

import (
	"os"

	"golang.org/x/sys/unix"
)

// A directory has no bytes, but takes shared locks on them like a file. They cannot
// be in a program's way: an exclusive one needs a descriptor that is open for
// writing, and flock is separate.

// LockByte takes a shared lock that lasts until d is closed.
func (d *Dir) LockByte(offset int64) error {
	lock := unix.Flock_t{Type: unix.F_RDLCK, Start: offset, Len: 1}
	return os.NewSyscallError("fcntl", unix.FcntlFlock(uintptr(d.fd), unix.F_OFD_SETLK, &lock))
}

// UnlockByte undoes LockByte.
func (d *Dir) UnlockByte(offset int64) {
	_ = unix.FcntlFlock(uintptr(d.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK, Start: offset, Len: 1})
}

// MayBeLocked reports whether another descriptor, of any process, has a lock on a
// byte from start up to end. It is true if the kernel will not say.
func (d *Dir) MayBeLocked(start, end int64) bool {
	query := unix.Flock_t{Type: unix.F_WRLCK, Start: start, Len: end - start}
	return start < end && (unix.FcntlFlock(uintptr(d.fd), unix.F_OFD_GETLK, &query) != nil || query.Type != unix.F_UNLCK)
}

// Parent opens the directory that d is in, on whichever mount.
func (d *Dir) Parent() (*Dir, error) {
	fd, err := unix.Openat(d.fd, "..", dirFlags, 0)
	return &Dir{fd: fd}, fail("open", "..", err)
}

// Reopen opens d again.
func (d *Dir) Reopen() (*Dir, error) {
	fd, err := unix.Openat(d.fd, ".", dirFlags, 0)
	return &Dir{fd: fd, local: d.local}, fail("open", ".", err)
}

// Detach is Reopen through a private copy of the mount, so that the result keeps
// nobody from unmounting. That takes the same privilege as unmounting does; without
// it, Detach is Reopen.
func (d *Dir) Detach() (*Dir, error) {
	tree, err := unix.OpenTree(d.fd, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
	if err != nil {
		return d.Reopen()
	}
	defer unix.Close(tree)
	return (&Dir{fd: tree, local: d.local}).Reopen()
}

// Removed reports whether d has been deleted.
func (d *Dir) Removed() bool {
	var st unix.Stat_t
	return unix.Fstat(d.fd, &st) == nil && st.Nlink == 0
}
