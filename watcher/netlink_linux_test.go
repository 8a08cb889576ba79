//go:build linux && !android

package watcher

import (
	"encoding/binary"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/watcher/process"
)

func TestNetlinkRecoversFromAnOverrun(t *testing.T) {
	c, err := openConnector()
	needFeed(t, err)
	if err := c.conn.SetReadBuffer(8 << 10); err != nil {
		t.Fatal(err)
	}
	checkLossRecovery(t, c, 100)
}

// procEvent lays out a datagram as the kernel does.
func procEvent(what, thread, group, status uint32) []byte {
	b, _ := binary.Append(nil, binary.NativeEndian, struct {
		Header                          unix.NlMsghdr
		Index, Value, Sequence, Ack     uint32
		Length, Flags                   uint16
		What, CPU                       uint32
		Time                            uint64
		Thread, Group, Status, Signal   uint32
		ParentThread, ParentThreadGroup uint32
	}{
		Header: unix.NlMsghdr{Len: 76, Type: unix.NLMSG_DONE}, Index: 1, Value: 1, Length: 40,
		What: what, Thread: thread, Group: group, Status: status,
	})
	return b
}

func TestNetlinkParsesOnlyTheKernelsExits(t *testing.T) {
	exit := procEvent(procExit, 43, 42, 7<<8)
	for name, c := range map[string]struct {
		sender   uint32
		datagram []byte
		want     notice
	}{
		"exit":           {0, exit, notice{pid: 42, status: process.Status{Known: true, Code: 7}}},
		"from a process": {99, exit, notice{}},
		"fork":           {0, procEvent(1, 43, 42, 0), notice{}},
		"no pid":         {0, procEvent(procExit, 0, 0, 0), notice{}},
		"cut short":      {0, exit[:60], notice{}},
	} {
		if got, ok := parseExit(&unix.SockaddrNetlink{Pid: c.sender}, c.datagram); got != c.want || ok != (c.want.pid != 0) {
			t.Errorf("%s: got %+v, %t; want %+v", name, got, ok, c.want)
		}
	}
}

func FuzzParseExit(f *testing.F) {
	f.Add(uint32(0), procEvent(procExit, 42, 42, 9))
	f.Add(uint32(7), procEvent(procExit, 42, 42, 9))
	f.Add(uint32(0), procEvent(procExit, 1, 1<<31, 0))
	f.Add(uint32(0), procEvent(1, 42, 42, 0))
	f.Add(uint32(0), []byte{})
	f.Fuzz(func(t *testing.T, sender uint32, datagram []byte) {
		n, ok := parseExit(&unix.SockaddrNetlink{Pid: sender}, datagram)
		if ok && (sender != 0 || n.pid < 1 || n.serial != 0 || binary.NativeEndian.Uint32(datagram[36:]) != procExit) {
			t.Fatalf("accepted %+v from sender %d", n, sender)
		}
	})
}
