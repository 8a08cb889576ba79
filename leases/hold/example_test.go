package hold_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/leasereap/leasereap/leases/hold"
)

func ExampleAcquire() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	path := filepath.Join(dir, "backup.lock")

	lease, err := hold.Acquire(context.Background(), path, hold.Options{Wait: time.Minute})
	if err != nil {
		log.Fatal(err)
	}

	_, err = hold.Acquire(context.Background(), path, hold.Options{})
	if busy, ok := errors.AsType[*hold.BusyError](err); ok {
		fmt.Println("held by this process:", busy.Holder.PID == os.Getpid())
	}

	fmt.Println("released:", lease.Release() == nil)
	fmt.Println("nothing is left:", os.Remove(dir) == nil)
	// Output:
	// held by this process: true
	// released: true
	// nothing is left: true
}
