package dirfd

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxAddress is the longest path that Go puts into a socket's address here.
const maxAddress = 103

// socketAddress reaches a socket with a longer path through a link in the temporary folder.
func (*Dir) socketAddress(path, name string) (address string, release func(), err error) {
	path = filepath.Join(path, name)
	if len(path) <= maxAddress {
		return path, func() {}, nil
	}
	// The links have a folder of their own, or each would wake a watch on the temporary folder.
	folder := filepath.Join(os.TempDir(), ".leasereap-links")
	_ = os.Mkdir(folder, 0o700)
	if info, err := stat(unix.AT_FDCWD, folder); err != nil || info.Kind != Directory || !info.Private {
		return "", nil, fs.ErrPermission
	}
	link := filepath.Join(folder, rand.Text()[:12])
	return link, func() { _ = os.Remove(link) }, os.Symlink(path, link)
}

func newSocket() (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	if err != nil {
		return -1, err
	}
	unix.CloseOnExec(fd)
	if err := unix.SetNonblock(fd, true); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}
