package owner_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/owner"
)

// Store an identity where you would have stored a pid.
func ExampleCheck() {
	self, err := owner.Identify(os.Getpid())
	if err != nil {
		log.Fatal(err)
	}
	stored, err := json.Marshal(self)
	if err != nil {
		log.Fatal(err)
	}

	// Later, and in any process:
	var o leases.Owner
	if err := json.Unmarshal(stored, &o); err != nil {
		log.Fatal(err)
	}
	fmt.Println(owner.Check(o))

	// An earlier process that had the same pid is not mistaken for this one.
	o.Start.Value--
	fmt.Println(owner.Check(o))
	// Output:
	// alive (confirmed)
	// dead (pid-reused)
}

func ExampleWait() {
	// Any process will do; it need not be a child. This one ends by itself.
	worker := exec.Command(os.Args[0], "-test.run=^$")
	if err := worker.Start(); err != nil {
		log.Fatal(err)
	}
	defer worker.Wait() //nolint:errcheck // it only frees the zombie

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	// Identify fails if it has exited already.
	if o, err := owner.Identify(worker.Process.Pid); err == nil {
		if err := owner.Wait(ctx, o); err != nil {
			fmt.Println(err)
		}
	}
	fmt.Println("the worker is gone")
	// Output: the worker is gone
}
