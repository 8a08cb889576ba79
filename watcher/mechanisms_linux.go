//go:build linux && !android

package watcher

import (
	"github.com/leasereap/leasereap/watcher/internal/chain"
	"github.com/leasereap/leasereap/watcher/process"
)

// mechanisms lists the back ends in the order in which to try them.
func mechanisms(o Options) []chain.Mechanism {
	return []chain.Mechanism{
		chain.Native,
		{Name: "ebpf", Open: func(exits chan<- process.Exit) (process.Backend, error) { return newEBPF(exits, o) }},
		{Name: "netlink", Open: newNetlink},
		chain.Poll(o.Interval),
	}
}
