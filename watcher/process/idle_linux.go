package process

import (
	"bytes"
	"os"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// IdleFor reports whether the kernel shows that no thread of a process has run for that
// long. It is false where the kernel does not tell.
func IdleFor(pid int, d time.Duration) bool {
	threads, err := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/task")
	if err != nil {
		return false
	}
	clocks := map[int]time.Duration{} // by CPU
	for _, thread := range threads {
		s, err := readStatFile(pid, "task/"+thread.Name()+"/stat")
		ran := lastRun(strconv.Itoa(pid) + "/task/" + thread.Name())
		if err != nil || s.state == 'R' || ran == 0 {
			return false
		}
		if clocks[s.cpu] == 0 {
			clocks[s.cpu] = schedulerClock(s.cpu)
		}
		if clocks[s.cpu]-ran < d {
			return false
		}
	}
	return len(threads) > 0
}

// lastRun returns when the thread at that path in /proc last ran, by the scheduler's clock
// of the CPU that it ran on. It returns 0 if that cannot be read.
func lastRun(thread string) time.Duration {
	text, _ := os.ReadFile("/proc/" + thread + "/sched")
	_, line, _ := bytes.Cut(text, []byte("\nse.exec_start "))
	line, _, _ = bytes.Cut(line, []byte{'\n'})
	at, _ := time.ParseDuration(string(bytes.TrimLeft(line, " :")) + "ms")
	return at
}

// schedulerClock reads a CPU's clock by running on it, or returns 0. The clocks of two
// CPUs drift apart, as each leaves out the time that a hypervisor takes from it.
func schedulerClock(cpu int) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var usual, only unix.CPUSet
	only.Set(cpu)
	if unix.SchedGetaffinity(0, &usual) != nil || unix.SchedSetaffinity(0, &only) != nil {
		return 0
	}
	defer func() { _ = unix.SchedSetaffinity(0, &usual) }()
	return lastRun("thread-self")
}

// cpuTime returns what all the threads of a process have used, or 0.
func cpuTime(pid int) time.Duration {
	const schedulerTime = 2 // as clock_getcpuclockid(3) makes a clock's id
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|schedulerTime), &used)
	return time.Duration(used.Nano())
}
