//go:build unix

package dirfd

import (
	"errors"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

var errLink = errors.New("a link in the path belongs to a user who does not own its target, so root does not follow it")

// openAsRoot walks the path, so that a user who can plant a link in it cannot
// turn root's deletions on somebody else's folder.
func openAsRoot(path string) (int, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return -1, err
	}
	if fd, err := openWithoutLinks(path, dirFlags); err == nil || errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	fd, err := unix.Open("/", dirFlags, 0)
	for name := range strings.SplitSeq(path, "/") {
		if err == nil && name != "" {
			parent := fd
			fd, err = step(parent, name)
			unix.Close(parent)
		}
	}
	return fd, err
}

func step(parent int, name string) (int, error) {
	var entry, target unix.Stat_t
	if err := unix.Fstatat(parent, name, &entry, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return -1, err
	}
	if entry.Mode&unix.S_IFMT != unix.S_IFLNK {
		return unix.Openat(parent, name, dirFlags|unix.O_NOFOLLOW, 0)
	}
	fd, err := unix.Openat(parent, name, dirFlags, 0)
	if err == nil && entry.Uid != 0 && (unix.Fstat(fd, &target) != nil || target.Uid != entry.Uid) {
		unix.Close(fd)
		return -1, errLink
	}
	return fd, err
}
