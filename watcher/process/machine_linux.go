package process

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of Start. USER_HZ is 100 on every architecture Go supports.
const tick = 10 * time.Millisecond

// Here describes the machine that we run on. It fails where /proc shows another
// pid namespace than ours, because every answer about a pid would be wrong.
func Here() (Machine, error) {
	m, err := staticFacts()
	m.Host, _ = os.Hostname()
	return m, err
}

var staticFacts = sync.OnceValues(func() (Machine, error) {
	self, err := os.Readlink("/proc/self")
	if err != nil {
		return Machine{}, fmt.Errorf("/proc does not show this process (%w): mount a /proc for this pid namespace", err)
	}
	// The two pids may be equal by chance, but then NStgid lists both.
	if pids, _ := statusNumbers(os.Getpid(), "NStgid"); self != strconv.Itoa(os.Getpid()) || len(pids) > 1 {
		return Machine{}, fmt.Errorf("/proc belongs to another pid namespace (/proc/self is %s, our pid is %d): mount a /proc for this one", self, os.Getpid())
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	id, _ := os.ReadFile("/etc/machine-id")
	m := Machine{ID: strings.TrimSpace(string(id)), Boot: strings.TrimSpace(string(boot)), Namespace: namespace()}
	_, err = readStat(1)
	m.HidesUsers = err != nil
	m.Contained = contained()
	m.SystemContainer = m.Contained && pid1Kind().bootsContainers()
	return m, nil
})

// Now reads the clocks.
func Now() Clock {
	var up unix.Timespec
	// Read the wall clock first: a pause between the two reads then makes processes
	// look older, which cannot make a live owner's pid look reused. /proc/uptime is
	// closed to Android apps.
	wall := time.Now().Round(0)
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &up); err != nil {
		return Clock{Boot: time.Unix(0, 0)}
	}
	c := Clock{Boot: wall.Add(-time.Duration(up.Nano()))}
	if first, mounted := driftReference(); !mounted.IsZero() {
		c.Drift, c.DriftKnown, c.DriftIsMinimum = c.Started(first).Sub(mounted), true, !contained()
	}
	return c
}

// driftReference returns the start of pid 1, and the wall time at which /proc was
// mounted, which is its ctime. In a container the two are nearly simultaneous.
var driftReference = sync.OnceValues(func() (start uint64, wall time.Time) {
	var proc unix.Stat_t
	first := Inspect(1)
	if first.State != Running || unix.Stat("/proc", &proc) != nil {
		return 0, time.Time{}
	}
	return first.Start, time.Unix(proc.Ctim.Unix())
})

// Started converts an Identity's Start to wall time.
func (c Clock) Started(start uint64) time.Time {
	// A start that a time namespace shifts below zero wraps in the kernel, and
	// wraps back here.
	return c.Boot.Add(time.Duration(start) * tick)
}
