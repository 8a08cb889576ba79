//go:build linux && !android

package main

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// timedFolder is a folder that we observe as the third process.
type timedFolder struct {
	shape
	dir     string
	inotify int
	// memory is the owner's MiB, and settle the time given to pin it.
	memory string
	settle func() time.Duration
	// perLease, if not nil, starts a process for the one lease.
	perLease func(pid int, path string) child
	reap     bool // wait for the owner before its name is free
	ordinary bool // observe at ordinary priority
}

func newTimedFolder(s shape) *timedFolder {
	c := &timedFolder{shape: s, dir: newFolder(), inotify: must(unix.InotifyInit1(unix.IN_CLOEXEC)), memory: "0"}
	c.settle = func() time.Duration { return 3 * time.Millisecond }
	return c
}

var events = make([]byte, 1<<16)

// trial times one lease, from SIGKILL until we see its name free.
func (c *timedFolder) trial() time.Duration {
	owner := spawn(0, extra, "own", c.memory).ready()
	name := c.publish(c.dir, identity(owner.pid))
	if c.perLease != nil {
		defer c.perLease(owner.pid, filepath.Join(c.dir, name)).wait()
	}
	// The watch stays once made, so it may hold earlier leases' events.
	must(unix.InotifyAddWatch(c.inotify, c.dir, unix.IN_MOVED_FROM|unix.IN_DELETE))
	wanted := []byte(name + "\x00")
	runtime.Gosched() // or the runtime may ask for it while the clock runs
	pause(c.settle())
	if queued, _ := unix.IoctlGetInt(c.inotify, unix.TIOCINQ); queued > 0 {
		must(unix.Read(c.inotify, events))
	}

	// Signals and Go's scheduler would add the same cost to every variant, and so
	// flatter the ratios: block the former, and bypass the latter with a raw read.
	var all, before unix.Sigset_t
	all.Val[0] = math.MaxUint32
	check(unix.PthreadSigmask(unix.SIG_BLOCK, &all, &before))
	if !c.ordinary {
		setPolicy(unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1})
	}
	began := time.Now()
	_, _, _ = unix.RawSyscall(unix.SYS_KILL, uintptr(owner.pid), uintptr(unix.SIGKILL), 0)
	if c.reap {
		owner.wait()
	} else {
		defer owner.wait()
	}
	for n := uintptr(0); !bytes.Contains(events[:max(int(n), 0)], wanted); {
		n, _, _ = unix.RawSyscall(unix.SYS_READ, uintptr(c.inotify), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)))
	}
	took := time.Since(began)
	setPolicy(unix.SchedAttr{Policy: unix.SCHED_NORMAL})
	check(unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil))

	pause(2 * time.Millisecond) // for its event and its deletes
	return took
}

// setPolicy sets this thread's scheduling policy. With a real-time one we get the
// CPU at the rename itself. With the usual one, the kernel may let the sidecar run
// on until it blocks, and the time then takes in its work after the rename.
func setPolicy(policy unix.SchedAttr) {
	if err := unix.SchedSetAttr(0, &policy, 0); err != nil {
		noRealTime.Do(func() { fmt.Println("the observer has ordinary priority: real-time needs root") })
	}
}

var noRealTime sync.Once

// comparison is a set of variants and their sidecars.
type comparison struct {
	variants []variant
	sidecars []child
}

func (f *comparison) add(name string, c *timedFolder, argv ...string) {
	if len(argv) > 0 {
		f.sidecars = append(f.sidecars, sidecar(argv...))
	}
	f.variants = append(f.variants, variant{name, c.trial})
}

func (f *comparison) run(rounds int) [][]time.Duration {
	for _, c := range f.sidecars {
		awaitIdle(c.pid)
		defer c.kill()
	}
	return compare(rounds, f.variants...)
}

func privileged() bool {
	if os.Geteuid() != 0 {
		fmt.Println("eBPF and netlink are left out: they need root")
	}
	return os.Geteuid() == 0
}

func latency() {
	for _, s := range []shape{guardedDirectory, pidInName, pidFile} {
		fmt.Printf("%s, from SIGKILL until the name is free:\n", s.title)
		var f comparison
		add := func(name string, argv func(dir string) []string) {
			c := newTimedFolder(s)
			if s.title == pidFile.title { // with no start in the record, we look through /proc for other owners first
				c.settle = func() time.Duration { return 25 * time.Millisecond }
			}
			f.add(name, c, argv(c.dir)...)
		}
		add("C floor", s.floor)
		add("C, with our checks", s.checkedFloor)
		add("leasereap", func(dir string) []string { return s.watch(dir) })
		if *rival != "" {
			add("the rival build", func(dir string) []string { return append([]string{*rival}, s.watch(dir)[1:]...) })
		}
		f.run(scaled(1000))
	}
	fmt.Println("a pid file whose owner is killed 3 ms after writing it:")
	var f comparison
	theirs, ours := newTimedFolder(pidFile), newTimedFolder(pidFile)
	f.add("C floor", theirs, pidFile.floor(theirs.dir)...)
	f.add("leasereap", ours, pidFile.watch(ours.dir)...)
	f.run(scaled(1000))
}

// crowd shows what other leases in the folder add, and what the observer's priority does.
func crowd() {
	var f comparison
	c := newTimedFolder(guardedDirectory)
	f.add("no other lease", c, c.watch(c.dir)...)
	c = newTimedFolder(guardedDirectory)
	defer newOwnerGroup(scaled(10_000)).publishIn(c.dir).kill()
	f.add(fmt.Sprint(scaled(10_000), " other leases"), c, c.watch(c.dir)...)
	f.run(scaled(1000))

	f = comparison{}
	c, ours := newTimedFolder(guardedDirectory), newTimedFolder(guardedDirectory)
	c.ordinary, ours.ordinary = true, true
	f.add("C floor, an ordinary observer", c, c.floor(c.dir)...)
	f.add("leasereap, an ordinary observer", ours, ours.watch(ours.dir)...)
	f.run(scaled(500))
}
