package hold

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leasereap/leasereap/leases"
)

func folder(t *testing.T) string {
	dir, err := os.MkdirTemp("", "hold") // t.TempDir cannot clean up under Wine
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// Holders that live on after a release, as a daemon's goroutines do, have to wake
// their waiters, and their tidying may not disturb each other's leases.
func TestContendersInOneProcess(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	dir := folder(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var holders [4]atomic.Int32
	var contenders sync.WaitGroup
	for i := range 8 {
		contenders.Go(func() {
			for range 60 {
				lease, err := Acquire(ctx, filepath.Join(dir, fmt.Sprint(i%4)), Options{Wait: -1})
				if err == nil {
					if holders[i%4].Add(1) != 1 {
						t.Error("two holders")
					}
					runtime.Gosched()
					holders[i%4].Add(-1)
					err = lease.Release()
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	contenders.Wait()
	if ctx.Err() != nil {
		t.Error("a waiter was not woken")
	}
}

func TestAForgottenLeaseKeepsItsLock(t *testing.T) {
	path := filepath.Join(folder(t), "lease")
	if _, err := Acquire(t.Context(), path, Options{}); err != nil {
		t.Fatal(err)
	}
	for range 3 {
		runtime.GC()
		time.Sleep(time.Millisecond) // for finalizers
	}
	_, err := Acquire(t.Context(), path, Options{})
	if busy, ok := errors.AsType[*BusyError](err); !ok || busy.Verdict.Reason != leases.LockHeld {
		t.Fatalf("got %#v", err)
	}
}

func TestAnEndedContextTakesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := folder(t)
	if _, err := Acquire(ctx, filepath.Join(dir, "lease"), Options{}); !errors.Is(err, context.Canceled) || os.Remove(dir) != nil {
		t.Fatalf("got %v, or something is left", err)
	}
}
