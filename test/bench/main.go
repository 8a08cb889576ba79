//go:build linux && !android

// Command bench measures leasereap beside hand-written C and the usual tools.
// Rivals take turns on one CPU in one run, since only such ratios mean anything.
//
//	go run ./test/bench [-quick] [-bin LEASEREAP] [-on disk|tmpfs] [PART...]
//
// It prints figures and passes no judgment. It needs a C compiler, and root for
// eBPF and netlink.
package main

import (
	"embed"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

//go:embed c
var sources embed.FS

var (
	quick     = flag.Bool("quick", false, "a hundredth of the work, to see that it runs")
	leasereap = flag.String("bin", "bin/leasereap", "the binary to measure")
	rival     = flag.String("rival", "", "another build of leasereap, to take turns with it in latency")
	macos     = flag.String("macos", "", "the absolute path of a build with the macOS logic, to measure too in idle")
	only      = flag.String("on", "", `"disk" or "tmpfs", to leave the other out`)

	floor, extra, empty string
	allCPUs, oneCPU     unix.CPUSet
)

var parts = []struct {
	name        string
	run         func()
	inEachPlace bool
}{
	{"latency", latency, true}, {"start", start, true}, {"mass", mass, true}, {"hold", hold, true},
	{"check", checkCommand, true}, {"status", status, true}, {"sweep", sweep, true}, {"idle", idle, false},
	{"early", early, false}, {"crowd", crowd, false}, {"beside", beside, false}, {"slow", slow, false},
	{"storm", storm, false}, {"scan", scan, false}, {"growth", growth, false}, {"hook", hook, false}, {"git", gitLoop, false},
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	// This thread measures, and its children inherit its CPU.
	runtime.LockOSThread()
	debug.SetGCPercent(-1) // a collection would run on some variant's time
	debug.SetMemoryLimit(1 << 30)
	*leasereap = must(filepath.Abs(*leasereap))
	programs := must(os.MkdirTemp("", "leasereap-bench"))
	defer os.RemoveAll(programs)
	floor, extra, empty = compile(programs, "floor"), compile(programs, "extra"), buildEmpty(programs)
	defer makePlaces()()
	chooseCPU()
	unrelated := newOwnerGroup(scaled(1000))
	defer unrelated.kill()

	var system unix.Utsname
	check(unix.Uname(&system))
	fmt.Printf("Linux %s, one of %d CPUs, beside %d unrelated processes\n", unix.ByteSliceToString(system.Release[:]), allCPUs.Count(), len(unrelated))
	for _, part := range parts {
		for i, place := range places {
			if (flag.NArg() == 0 || slices.Contains(flag.Args(), part.name)) && (i == 0 || part.inEachPlace) {
				fmt.Printf("\n== %s, on %s\n", part.name, place.name)
				place.use()
				part.run()
			}
		}
	}
}

// chooseCPU gives this thread the last CPU. Our other threads keep off it, if they can.
func chooseCPU() {
	check(unix.SchedGetaffinity(0, &allCPUs))
	for cpu := 1023; oneCPU.Count() == 0; cpu-- {
		if allCPUs.IsSet(cpu) {
			oneCPU.Set(cpu)
		}
	}
	if otherCPUs := without(allCPUs, oneCPU); otherCPUs.Count() > 0 {
		for _, task := range must(os.ReadDir("/proc/self/task")) {
			check(unix.SchedSetaffinity(must(strconv.Atoi(task.Name())), &otherCPUs))
		}
	}
	check(unix.SchedSetaffinity(0, &oneCPU))
}

// onAllCPUs lets this thread, and the children that it starts, use every CPU.
func onAllCPUs() (undo func()) {
	check(unix.SchedSetaffinity(0, &allCPUs))
	return func() { check(unix.SchedSetaffinity(0, &oneCPU)) }
}

func without(set, other unix.CPUSet) unix.CPUSet {
	for i := range set {
		set[i] &^= other[i]
	}
	return set
}

func compile(dir, name string) string {
	program := filepath.Join(dir, name)
	cc := exec.Command("cc", "-O2", "-static", "-Wall", "-Werror", "-o", program, "-x", "c", "-")
	cc.Stdin, cc.Stderr = must(sources.Open("c/"+name+".c")), os.Stderr
	check(cc.Run())
	return program
}

// buildEmpty uses the flags of `make build`.
func buildEmpty(dir string) string {
	program := filepath.Join(dir, "empty")
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w", "-o", program, "github.com/leasereap/leasereap/test/bench/empty")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
	return program
}

// check panics, so that the deferred clean-ups run.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// scaled is n, or a little of it under -quick.
func scaled(n int) int {
	if *quick {
		return max(n/100, 1)
	}
	return n
}

// variant is one of the things that are compared.
type variant struct {
	name  string
	trial func() time.Duration
}

// compare runs rounds of one trial for each variant, starting with another each
// time, and prints each one's times as ratios to the first's. It returns them sorted.
func compare(rounds int, variants ...variant) [][]time.Duration {
	times := make([][]time.Duration, len(variants))
	for round := range rounds {
		for turn := range variants {
			i := (round + turn) % len(variants)
			times[i] = append(times[i], variants[i].trial())
		}
	}
	for i, e := range variants {
		slices.Sort(times[i])
		line := fmt.Sprintf("%-38s n=%-5d", e.name, rounds)
		for _, p := range []int{50, 99} {
			if at := rounds * p / 100; p == 50 || rounds >= 100 {
				line += fmt.Sprintf("  p%d %10v %8.4g x", p, times[i][at].Round(time.Microsecond), float64(times[i][at])/float64(times[0][at]))
			}
		}
		fmt.Println(strings.TrimSpace(line))
	}
	return times
}
