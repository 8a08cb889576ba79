//go:build linux && !android

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/watcher/process"
)

// mass times the death of many owners, until neither a lease nor a tombstone is left.
func mass() {
	trial := func(argv func(dir string) []string) func() time.Duration {
		return func() time.Duration {
			dir := newFolder()
			owners := newOwnerGroup(scaled(10_000)).publishIn(dir)
			defer owners.kill()
			c := sidecar(argv(dir)...)
			defer c.kill()
			var folder unix.Stat_t
			check(unix.Stat(dir, &folder))
			if folder.Nlink <= 2 {
				panic("this filesystem's link counts do not count subdirectories: set TMPDIR to another")
			}
			awaitIdle(c.pid)
			unix.Sync()
			began := time.Now()
			for owners.sendKill(); folder.Nlink > 2; check(unix.Stat(dir, &folder)) {
				pause(5 * time.Millisecond)
			}
			return time.Since(began)
		}
	}
	fmt.Printf("%d owners killed at once:\n", scaled(10_000))
	compare(scaled(3), variant{"C floor", trial(guardedDirectory.floor)},
		variant{"leasereap", trial(func(dir string) []string { return guardedDirectory.watch(dir) })})
}

func start() {
	owners := newOwnerGroup(scaled(10_000))
	defer owners.kill()
	dir := newFolder()
	owners.publishIn(dir)
	trial := func(argv []string) func() time.Duration {
		return func() time.Duration {
			pause(100 * time.Millisecond)
			began := time.Now()
			defer sidecar(argv...).kill()
			return time.Since(began)
		}
	}
	fmt.Printf("until %d leases are watched:\n", len(owners))
	compare(scaled(15), variant{"C, checking identity", trial(guardedDirectory.checkedFloor(dir))}, variant{"leasereap", trial(guardedDirectory.watch(dir))})
}

// sweep deletes markers of Claude Code whose pids no process has.
func sweep() {
	markers, peak := scaled(285_000), 0
	trial := func(argv func(dir string) []string) func() time.Duration {
		return func() time.Duration {
			dir := newFolder()
			for i := range markers {
				name, content := markerOf(process.Identity{PID: 1<<22 + i, Start: 1})
				check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
			}
			unix.Sync()
			began := time.Now()
			c := spawn(0, append([]string{extra, "peak"}, argv(dir)...)...)
			peak = max(peak, must(strconv.Atoi(strings.TrimSpace(string(must(io.ReadAll(c.out)))))))
			took := time.Since(began)
			c.wait()
			check(os.Remove(dir)) // which shows that it is empty
			return took
		}
	}
	fmt.Printf("%d dead markers:\n", markers)
	compare(1,
		variant{"find -delete", trial(func(dir string) []string { return []string{must(exec.LookPath("find")), dir, "-type", "f", "-delete"} })},
		variant{"sweep", trial(func(dir string) []string {
			peak = 0
			return []string{*leasereap, "sweep", "--config", pidInName.config(dir)}
		})})
	fmt.Printf("peak resident of sweep: %.1f MiB\n", float64(peak)/1024)
	trial(func(dir string) []string {
		peak = 0
		return []string{"/bin/sh", "-c", `"$0" sweep --config "$1" | { sleep "$2"; cat; }`, *leasereap, pidInName.config(dir), fmt.Sprint(float64(scaled(500)) / 100)}
	})()
	fmt.Printf("the same, with a reader of events that stalls at first: %.1f MiB\n", float64(peak)/1024)
}

// storm times unrelated exits with each back end listening on the same CPU.
func storm() {
	exits := scaled(1000)
	dir := newFolder()
	defer newOwnerGroup(1).publishIn(dir).kill()
	beside := func(backend string) variant {
		return variant{fmt.Sprintf("%d exits beside %s", exits, backend), func() time.Duration {
			if backend != "nothing" {
				defer sidecar(guardedDirectory.watch(dir, "--backend", backend)...).kill()
			}
			pause(100 * time.Millisecond)
			began := time.Now()
			defer spawn(0, extra, "storm", fmt.Sprint(exits)).ready().wait()
			return time.Since(began)
		}}
	}
	variants := []variant{beside("nothing"), beside("pidfd")}
	if privileged() {
		variants = append(variants, beside("ebpf"), beside("netlink"))
	}
	compare(scaled(33), variants...)
}

// growth shows what each further idle folder and live record costs.
func growth() {
	h := newHome(20_000)
	defer h.owners.kill()
	leave := h.enter()
	c := sidecar(*leasereap, "watch")
	leave()
	awaitIdle(c.pid)
	pause(time.Duration(scaled(2000)) * time.Millisecond)
	fmt.Printf("beside %d idle session folders: %.1f MiB resident\n", scaled(20_000), residentMiB(c.pid))
	c.kill()
	for _, records := range []int{scaled(10_000), scaled(100_000)} {
		dir := newFolder()
		for i := range records {
			publishLease(dir, identity(h.owners[i%len(h.owners)]))
		}
		began := time.Now()
		c := sidecar(guardedDirectory.watch(dir)...)
		took, resident := time.Since(began), residentMiB(c.pid)
		c.kill()
		fmt.Printf("%d live records: %v to start, %v each; then %.0f MiB resident, %.1f KiB each\n",
			records, took.Round(time.Millisecond), (took / time.Duration(records)).Round(time.Microsecond), resident, resident*1024/float64(records))
	}
}
