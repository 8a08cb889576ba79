//go:build linux && !android

package watcher

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/watcher/process"
)

// From linux/connector.h and linux/cn_proc.h.
const (
	procIndex  = 1 // CN_IDX_PROC, which is also the multicast group
	procValue  = 1 // CN_VAL_PROC
	procListen = 1
	procIgnore = 2
	procExit   = 0x80000000

	// Offsets in a cn_msg that holds an exit's proc_event.
	offsetLength = 16
	offsetData   = 20
	offsetTgid   = offsetData + 20
	offsetStatus = offsetData + 24
	exitSize     = offsetData + 32
)

// connector is the feed of the netlink process connector. It reports every thread on
// the machine, and never says whether one was its process's last.
type connector struct {
	conn *netlink.Conn
	raw  syscall.RawConn
}

func newNetlink(exits chan<- process.Exit) (process.Backend, error) {
	c, err := openConnector()
	if err != nil {
		return nil, err
	}
	return newExitTracker("netlink", c, false, exits)
}

func openConnector() (*connector, error) {
	if err := needInitialNamespace(); err != nil {
		return nil, err
	}
	conn, err := netlink.Dial(unix.NETLINK_CONNECTOR, &netlink.Config{Groups: procIndex})
	if err != nil {
		return nil, explainConnector(err)
	}
	c := &connector{conn: conn}
	if err := c.subscribe(); err != nil {
		c.Close()
		return nil, explainConnector(err)
	}
	return c, nil
}

func explainConnector(err error) error {
	advice := "it needs a kernel with CONFIG_PROC_EVENTS, and CAP_NET_ADMIN in the host's user namespace"
	switch {
	case errors.Is(err, os.ErrPermission):
		advice = "run as root or with CAP_NET_ADMIN"
	case errors.Is(err, unix.ECONNREFUSED):
		advice = "the process connector answers only in the host's network namespace (docker run --network=host)"
	case errors.Is(err, unix.EMFILE):
		advice = "raise the limit (ulimit -n)"
	}
	return fmt.Errorf("%w: %s", err, advice)
}

// subscribe asks for all events, then for exits alone. Kernels before 6.6 ignore the
// second request and no kernel acknowledges it, so a self-test follows each.
func (c *connector) subscribe() (err error) {
	c.raw, err = c.conn.SyscallConn()
	if err != nil {
		return err
	}
	_ = c.conn.SetReadBuffer(1 << 20) // if this fails, more events are lost and rechecked
	for _, request := range [][]uint32{{procListen}, {procListen, procExit}} {
		if err := c.send(request...); err != nil {
			return err
		}
		if err := selfTest(c); err != nil {
			return err
		}
	}
	return nil
}

func (c *connector) send(words ...uint32) error {
	order, data := binary.NativeEndian, make([]byte, offsetData)
	order.PutUint32(data, procIndex)
	order.PutUint32(data[4:], procValue)
	order.PutUint16(data[offsetLength:], uint16(4*len(words)))
	for _, word := range words {
		data = order.AppendUint32(data, word)
	}
	_, err := c.conn.Send(netlink.Message{Header: netlink.Header{Type: netlink.Done}, Data: data})
	return err
}

// The connector cannot filter by pid.
func (*connector) add(int, uint64) error { return nil }
func (*connector) remove(int)            {}

func (c *connector) ready() pollable { return c.conn }

func (c *connector) Close() error {
	_ = c.send(procIgnore) // or older kernels keep generating events with no listener
	return c.conn.Close()
}

// drain reads the socket itself, because Conn.Receive hides the sender. After an
// overrun the kernel drops events silently until the queue is empty, so the loss
// is reported only then.
func (c *connector) drain(handle func(notice)) (lost bool, err error) {
	closed := c.raw.Control(func(fd uintptr) {
		var buf [256]byte
		for {
			size, from, failure := unix.Recvfrom(int(fd), buf[:], unix.MSG_DONTWAIT)
			switch {
			case failure == nil:
				if n, ok := parseExit(from, buf[:size]); ok {
					handle(n)
				}
			case errors.Is(failure, unix.ENOBUFS):
				lost = true
			case errors.Is(failure, unix.EAGAIN):
				return
			case !errors.Is(failure, unix.EINTR):
				err = os.NewSyscallError("recvfrom", failure)
				return
			}
		}
	})
	return lost, errors.Join(closed, err)
}

// parseExit accepts only an exit event that the kernel sent.
func parseExit(from unix.Sockaddr, datagram []byte) (notice, bool) {
	if sender, ok := from.(*unix.SockaddrNetlink); !ok || sender.Pid != 0 {
		return notice{}, false
	}
	var m netlink.Message
	if m.UnmarshalBinary(datagram) != nil || m.Header.Type != netlink.Done || len(m.Data) < exitSize {
		return notice{}, false
	}
	word := func(offset int) uint32 { return binary.NativeEndian.Uint32(m.Data[offset:]) }
	pid := word(offsetTgid)
	if word(0) != procIndex || word(4) != procValue || word(offsetData) != procExit || pid < 1 || pid > math.MaxInt32 {
		return notice{}, false
	}
	return notice{pid: int(pid), status: process.WaitStatus(word(offsetStatus))}, true
}
