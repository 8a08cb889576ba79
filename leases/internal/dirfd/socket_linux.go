package dirfd

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// socketAddress goes through a descriptor, so any socket fits an address's 108 bytes.
func (d *Dir) socketAddress(_, name string) (address string, release func(), err error) {
	fd, err := d.open(name, unix.O_PATH)
	if err != nil {
		return "", nil, err
	}
	if info, err := stat(fd, ""); err != nil || !info.Socket { // any other file refuses too
		unix.Close(fd)
		return "", nil, ErrKind
	}
	return "/proc/self/fd/" + strconv.Itoa(fd), func() { unix.Close(fd) }, nil
}

func newSocket() (int, error) {
	return unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}
