package reaper_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/reaper"
)

// A daemon runs the reaper beside its own work, and takes the events as values.
func ExampleReaper_Watch() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "worker.pid"), []byte("2147483644\n"), 0o600); err != nil {
		log.Fatal(err)
	}
	pidfile, err := formats.Preset("pidfile")
	if err != nil {
		log.Fatal(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	r, err := reaper.New(reaper.Options{
		// The daemon's workers are its children, so it can vouch for seeing them.
		Sources: []reaper.Source{{Path: dir, Format: pidfile, SharedPIDSpace: true}},
		Events: events.SinkFunc(func(e events.Event) error {
			if e.Event.Action == events.LeaseReclaimed {
				fmt.Println(e.Message)
				stop()
			}
			return nil
		}),
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := r.Watch(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println("nothing is left:", os.Remove(dir) == nil)
	// Output:
	// reclaimed worker.pid: owner 2147483644 is not running
	// nothing is left: true
}
