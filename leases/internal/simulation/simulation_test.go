package simulation

import (
	"flag"
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
)

var (
	histories = flag.Uint64("histories", 10_000, "how many seeds to run")
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	saveTo    = flag.String("save", "testdata", "the `folder` for the script of a failing seed")
	showSteps = flag.Bool("steps", false, "log each step of a script")
)

// The names are in the order of lifecycle's constants.
var (
	stateNames  = strings.Fields("Judging Watching Settling Unknown Dead Removing Reported Ignored Recovering Captured Deleting Gone")
	inputNames  = strings.Fields("Changed Recheck Exited Timer Written Content Skipped Absent Evidence Pinned Removed Unused InUse Replaced Busy Refused Displaced Failed NoRoom")
	reportNames = strings.Fields("none unknown stale reclaimed recovered failure")
)

func bitName[T lifecycle.State | lifecycle.InputKind](names []string, bit T) string {
	if bit == 0 {
		return "none"
	}
	return names[bits.TrailingZeros32(uint32(bit))]
}

func TestSeeds(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // the heap is tiny, and all of it garbage
	began := time.Now()
	reached, failing := runSeeds(*firstSeed, *histories)
	if len(failing) > 0 {
		t.Fatal(saveShrunk(t, slices.Min(failing)))
	}
	t.Logf("%d histories, %.0f a second", *histories, float64(*histories)/time.Since(began).Seconds())
	for _, c := range []struct {
		names   []string
		reached uint
	}{{stateNames, uint(reached.states)}, {inputNames, uint(reached.inputs)}, {reportNames[1:], reached.reports >> 1}} {
		for i, name := range c.names {
			if c.reached&(1<<i) == 0 {
				t.Errorf("no history reached %s", name)
			}
		}
	}
	for _, reason := range []leases.Reason{
		leases.LockReleased, leases.OwnerExited, leases.OwnerMissing, leases.PIDReused, leases.Rebooted, leases.ContainerEnded, leases.Expired, leases.FreedByUser,
	} {
		if !slices.Contains(reached.reasons, reason) {
			t.Errorf("no history removed a record as %s", reason)
		}
	}
}

// runSeeds uses every CPU. It stops at a failure, and the lowest failing seed is among those it returns.
func runSeeds(first, count uint64) (reached coverage, failing []uint64) {
	var taken atomic.Uint64
	var mu sync.Mutex
	var runners sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		runners.Go(func() {
			var mine coverage
			var failed []uint64
			for n := taken.Add(1); n <= count; n = taken.Add(1) {
				if _, err := generate(first+n-1, newWorld(&mine, nil)); err != nil {
					failed = append(failed, first+n-1)
					taken.Add(count)
				}
			}
			mu.Lock()
			defer mu.Unlock()
			reached.add(mine)
			failing = append(failing, failed...)
		})
	}
	runners.Wait()
	return reached, failing
}

// saveShrunk writes a failing seed as a script, and describes the failure.
func saveShrunk(t *testing.T, seed uint64) string {
	h, err := generate(seed, newWorld(&coverage{}, nil))
	broken := invariantOf(err)
	h = h.shrink(broken)
	path := filepath.Join(*saveTo, fmt.Sprintf("seed-%d.txt", seed))
	if err := os.WriteFile(path, fmt.Appendf(nil, "# This failed because %s.\n%v", broken, h), 0o644); err != nil {
		t.Error(err)
	}
	return fmt.Sprintf("seed %d: %v\nsaved as %s:\n%v", seed, h.replay(newWorld(&coverage{}, nil)), path, h)
}

func TestScripts(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join("testdata", "*.txt"))
	if len(paths) == 0 {
		t.Fatal("no scripts")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			script, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			h, err := parse(string(script))
			if err != nil {
				t.Fatal(err)
			}
			w := newWorld(&coverage{}, nil)
			if *showSteps {
				w.log = func(line string) { fmt.Fprintln(t.Output(), line) }
			}
			if err := h.replay(w); err != nil {
				t.Error(err)
			}
		})
	}
}

// A seed's script takes the same steps as the seed, or it could not be shrunk.
func TestScriptRepeatsItsSeed(t *testing.T) {
	stepsInto := func(steps *[]string) *world {
		return newWorld(&coverage{}, func(line string) {
			if strings.HasPrefix(line, " ") { // only a replay logs the operations
				*steps = append(*steps, line)
			}
		})
	}
	for seed := range uint64(200) {
		var generated, replayed []string
		h, _ := generate(seed, stepsInto(&generated))
		h, err := parse(h.String())
		if err != nil {
			t.Fatal(err)
		}
		_ = h.replay(stepsInto(&replayed))
		if !slices.Equal(generated, replayed) {
			t.Fatalf("seed %d took other steps as a script:\n%v", seed, h)
		}
	}
}
