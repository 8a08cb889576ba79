//go:build unix

package dirfd

import (
	"errors"

	"golang.org/x/sys/unix"
)

// ProbeSocket finds out whether anything is bound to the socket of that name. path is that of d.
//
// No server notices the probe. It connects a datagram socket, which sends nothing, and which
// the kernel itself turns away from a stream socket.
func (d *Dir) ProbeSocket(path, name string) Binding {
	if !d.local { // its server may run on another kernel
		return MaybeBound
	}
	address, release, err := d.socketAddress(path, name)
	if err != nil {
		return MaybeBound
	}
	defer release()
	fd, err := newSocket()
	if err != nil {
		return MaybeBound
	}
	defer unix.Close(fd)
	switch err := unix.Connect(fd, &unix.SockaddrUnix{Name: address}); {
	case errors.Is(err, unix.ECONNREFUSED):
		return Unbound
	case err == nil, errors.Is(err, unix.EPROTOTYPE), errors.Is(err, unix.EPERM):
		return Bound
	default:
		return MaybeBound
	}
}
