//go:build linux && !android

package watcher

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/bpf"
	"github.com/leasereap/leasereap/watcher/process"
)

// ringPages is the size of the ring buffer: 2,730 events, with pages of 4 KiB.
const ringPages = 16

// tracepoint is the feed of the eBPF program. It reports only watched pids, and only
// a process's last thread, but may do so before the process has released its memory
// and locks.
type tracepoint struct{ *bpf.Tracer }

func newEBPF(exits chan<- process.Exit, o Options) (process.Backend, error) {
	t, err := openTracepoint(ringPages)
	if err != nil {
		return nil, err
	}
	return newExitTracker("ebpf", t, o.Early, exits)
}

func openTracepoint(pages int) (feed, error) {
	if err := needInitialNamespace(); err != nil {
		return nil, err
	}
	tracer, err := bpf.Attach(pages)
	switch {
	case errors.Is(err, unix.EPERM): // the library's own text blames the memlock limit
		return nil, fmt.Errorf("bpf: %w: run as root or with CAP_BPF and CAP_PERFMON, under a seccomp profile that allows bpf; "+
			"before Linux 5.11, also raise ulimit -l", os.ErrPermission)
	case errors.Is(err, unix.EMFILE):
		return nil, fmt.Errorf("%w: raise the limit (ulimit -n)", err)
	case err != nil:
		return nil, fmt.Errorf("%w: it needs Linux 5.8 with CONFIG_DEBUG_INFO_BTF, a readable /sys/kernel/btf, CAP_BPF and CAP_PERFMON", err)
	}
	t := tracepoint{tracer}
	if err := selfTest(t); err != nil {
		t.Close()
		return nil, fmt.Errorf("the program was loaded, but failed its self-test (%w): use the pidfd back end", err)
	}
	return t, nil
}

func (t tracepoint) add(pid int, serial uint64) error {
	if err := t.Add(pid, serial); err != nil {
		return fmt.Errorf("cannot add to the map of watched pids: %w", err)
	}
	return nil
}

func (t tracepoint) remove(pid int)  { t.Remove(pid) }
func (t tracepoint) ready() pollable { return t.Ready() }

func (t tracepoint) drain(handle func(notice)) (bool, error) {
	return t.Drain(func(pid int, serial uint64, status uint32) {
		handle(notice{pid: pid, serial: serial, status: process.WaitStatus(status)})
	})
}
