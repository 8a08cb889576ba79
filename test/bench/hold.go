//go:build linux && !android

package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

func hold() {
	dir := newFolder()
	flock := []string{must(exec.LookPath("flock")), filepath.Join(dir, "flock")}
	ours := []string{*leasereap, "hold", "--wait", "1m", filepath.Join(dir, "lease"), "--"}

	fmt.Println("from SIGKILL of the holder's process group until the waiter's command runs:")
	handoff := func(wrapper []string) func() time.Duration {
		argv := slices.Concat(wrapper, []string{extra, "own", "0"})
		return func() time.Duration {
			holder := spawn(0, argv...).ready()
			waiter := spawn(0, argv...)
			pause(50 * time.Millisecond)
			began := time.Now()
			check(unix.Kill(-holder.pid, unix.SIGKILL))
			waiter.ready()
			took := time.Since(began)
			holder.wait()
			waiter.kill()
			return took
		}
	}
	compare(scaled(150), variant{"flock(1)", handoff(flock)}, variant{"hold", handoff(ours)})

	fmt.Println("uncontended, running true:")
	alone := func(wrapper []string) func() time.Duration {
		return timeOf(slices.Concat(wrapper, []string{"true"})...)
	}
	compare(scaled(200), variant{"flock(1)", alone(flock)}, variant{"hold", alone(ours)})
	fmt.Println("CPU for each hold, with its children:")
	among := func(waiters int) variant {
		return variant{fmt.Sprint("among ", waiters, " waiters"), func() time.Duration {
			before := childrensCPU()
			queue := []child{spawn(0, slices.Concat(ours, []string{extra, "own", "0"})...).ready()}
			for range waiters {
				queue = append(queue, spawn(0, slices.Concat(ours, []string{"true"})...))
			}
			awaitIdle(queue[waiters].pid)
			pause(time.Duration(waiters) * 5 * time.Millisecond)
			check(unix.Kill(queue[0].pid, unix.SIGTERM))
			for _, c := range queue {
				c.wait()
			}
			return (childrensCPU() - before) / time.Duration(len(queue))
		}}
	}
	compare(scaled(3), among(15), among(max(scaled(150), 15)))
}

func childrensCPU() time.Duration {
	var usage unix.Rusage
	check(unix.Getrusage(unix.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
