//go:build unix

package table

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// setLock is the fcntl command for locks that belong to the open file, the kind that our
// SQLite uses. x/sys defines it only for Linux.
var setLock = map[string]int{"linux": 37, "android": 37, "darwin": 90}[runtime.GOOS] // F_OFD_SETLK

func tryLock(f descriptor, start, length int64) bool {
	return unix.FcntlFlock(f.Fd(), setLock, &unix.Flock_t{Type: unix.F_WRLCK, Start: start, Len: length}) == nil
}

func dropLock(f descriptor, start, length int64) {
	_ = unix.FcntlFlock(f.Fd(), setLock, &unix.Flock_t{Type: unix.F_UNLCK, Start: start, Len: length})
}

func isLocked(f descriptor, start, length int64) bool {
	query := unix.Flock_t{Type: unix.F_WRLCK, Start: start, Len: length}
	return unix.FcntlFlock(f.Fd(), unix.F_GETLK, &query) == nil && query.Type != unix.F_UNLCK
}
