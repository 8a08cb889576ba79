package dirfd

import (
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// socketAddress may be too long for an address, and the connection then fails unrefused.
func (*Dir) socketAddress(path, name string) (address string, release func(), err error) {
	if strings.HasPrefix(path, "/private/var/") || strings.HasPrefix(path, "/private/tmp/") {
		path = strings.TrimPrefix(path, "/private") // the shorter spelling, which its server may have needed
	}
	return path + "/" + name, func() {}, nil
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
