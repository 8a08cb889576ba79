package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/leasereap/leasereap/leases/events"
)

// listenAddress is a flag that puts a port with no host on loopback.
type listenAddress string

func (*listenAddress) Type() string { return "ADDR" }

func (a *listenAddress) String() string { return string(*a) }

func (a *listenAddress) Set(address string) error {
	*a = ""
	if address == "" {
		return nil
	}
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if _, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil {
		return errors.New("expected PORT or HOST:PORT")
	}
	*a = listenAddress(net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	return nil
}

// byteSize is a flag such as 4096, 64K or 32MiB.
type byteSize int64

func (*byteSize) Type() string { return "SIZE" }

func (b *byteSize) String() string { return fmt.Sprint(int64(*b)>>20, "MiB") }

func (b *byteSize) Set(text string) error {
	digits := strings.TrimRight(text, "KMGiBkmgb")
	unit := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text[len(digits):]), "B"), "I")
	shift, known := map[string]int{"": 0, "K": 10, "M": 20, "G": 30}[unit]
	n, err := strconv.ParseUint(digits, 10, 32)
	if err != nil || !known || n<<shift < 4096 {
		return errors.New("expected a size from 4K up, such as 64K or 32M")
	}
	*b = byteSize(n << shift)
	return nil
}

// labels is a flag that takes one KEY=VALUE each time that it is given.
type labels events.Labels

func (*labels) Type() string { return "KEY=VALUE" }

func (*labels) String() string { return "" }

func (l *labels) Set(pair string) error {
	key, value, ok := strings.Cut(pair, "=")
	if !ok {
		return errors.New("expected KEY=VALUE")
	}
	if *l == nil {
		*l = labels{}
	}
	(*l)[key] = value
	return events.Labels(*l).Check()
}
