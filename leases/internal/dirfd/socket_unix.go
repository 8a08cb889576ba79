//go:build unix

package dirfd

import (
	"errors"

	"golang.org/x/sys/unix"
)

// SocketDead reports whether nothing is bound to the socket of that name. In any doubt it
// is false. path is that of d.
//
// No server notices the probe. It connects a datagram socket, which sends nothing, and which
// the kernel itself turns away from a stream socket, with another error than ECONNREFUSED.
func (d *Dir) SocketDead(path, name string) bool {
	if !d.local { // its server may run on another kernel
		return false
	}
	address, release, err := d.socketAddress(path, name)
	if err != nil {
		return false
	}
	defer release()
	fd, err := newSocket()
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return errors.Is(unix.Connect(fd, &unix.SockaddrUnix{Name: address}), unix.ECONNREFUSED)
}
