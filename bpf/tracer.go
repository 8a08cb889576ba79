//go:build linux && !android

// Package bpf loads the eBPF program that reports process exits. Its objects are
// built from exit.c by `make generate`.
package bpf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"
)

// Tracer is the program, attached to sched_process_exit. It identifies processes by
// their pids in the initial pid namespace.
type Tracer struct {
	objects exitObjects
	reader  *ringbuf.Reader
	ready   *os.File
	opened  []io.Closer
	record  ringbuf.Record
	losses  uint64
}

// Attach starts a Tracer whose ring buffer has the given number of pages, a
// power of two. An event takes 24 bytes.
func Attach(pages int) (*Tracer, error) {
	// Loading builds a large index of the kernel's BTF, which an idle program might
	// never garbage-collect.
	defer debug.FreeOSMemory()
	t := &Tracer{}
	if err := t.attach(pages); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Tracer) attach(pages int) error {
	spec, err := loadExit()
	if err != nil {
		return err
	}
	spec.Maps["events"].MaxEntries = uint32(pages * os.Getpagesize())
	if err := spec.LoadAndAssign(&t.objects, nil); err != nil {
		return err
	}
	t.opened = append(t.opened, &t.objects)

	t.reader, err = ringbuf.NewReader(t.objects.Events)
	if err != nil {
		return err
	}
	t.opened = append(t.opened, t.reader)
	// A blocking read would occupy a thread. So the reader gets a deadline in the past, and
	// we wait on a copy of the ring's descriptor in Go's poller.
	t.reader.SetDeadline(time.Unix(1, 0))
	fd, err := unix.FcntlInt(uintptr(t.objects.Events.FD()), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		unix.Close(fd)
		return os.NewSyscallError("fcntl", err)
	}
	t.ready = os.NewFile(uintptr(fd), "ring buffer")
	t.opened = append(t.opened, t.ready)

	attached, err := link.AttachTracing(link.TracingOptions{Program: t.objects.LeasereapExit})
	if err != nil {
		return fmt.Errorf("attach to sched_process_exit: %w", err)
	}
	t.opened = append(t.opened, attached)
	return nil
}

// Ready becomes readable when Drain has work. The Tracer owns it.
func (t *Tracer) Ready() *os.File { return t.ready }

// Add asks for one event, when the last thread of the process with this pid
// begins to exit. The event carries the serial that was added last.
func (t *Tracer) Add(pid int, serial uint64) error {
	return t.objects.Watched.Put(uint32(pid), serial)
}

// Remove undoes Add. The program does that itself when it sends the event.
func (t *Tracer) Remove(pid int) { _ = t.objects.Watched.Delete(uint32(pid)) }

// Drain passes each waiting event to handle, with the status word of wait(2), and
// reports whether any was lost since the last call. One goroutine may call it at a
// time.
func (t *Tracer) Drain(handle func(pid int, serial uint64, status uint32)) (lost bool, err error) {
	for {
		if err := t.reader.ReadInto(&t.record); errors.Is(err, os.ErrDeadlineExceeded) {
			return t.lost()
		} else if err != nil {
			return false, err
		}
		event, order := t.record.RawSample, binary.NativeEndian
		handle(int(order.Uint32(event[8:])), order.Uint64(event), order.Uint32(event[12:]))
	}
}

func (t *Tracer) lost() (bool, error) {
	var drops uint64
	if err := t.objects.Drops.Lookup(uint32(0), &drops); err != nil {
		return false, err
	}
	// Events are also lost when the kernel skips a run of the program, because it would
	// overlap another run on the same CPU.
	stats, err := t.objects.LeasereapExit.Stats()
	if err != nil {
		return false, err
	}
	before := t.losses
	t.losses = drops + stats.RecursionMisses
	return t.losses != before, nil
}

// Close detaches the program. It waits for a read of Ready to return.
func (t *Tracer) Close() error {
	var err error
	for _, c := range slices.Backward(t.opened) {
		err = errors.Join(err, c.Close())
	}
	t.opened = nil
	return err
}
