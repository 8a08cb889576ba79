package suite

import (
	"fmt"
	"os"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/watcher/process"
)

func init() {
	HelperSteps["identity"] = func(string) error {
		_, err := fmt.Println(os.Getpid(), process.Inspect(os.Getpid()).Start)
		return err
	}
	// The tests write its records, and a process that has been idle is not taken for their writer.
	HelperSteps["tick"] = func(string) error {
		go func() {
			for range time.Tick(100 * time.Millisecond) { // waking up is the work
			}
		}()
		return nil
	}
	HelperSteps["absent"] = func(path string) error {
		if rig.Exists(path) {
			return fmt.Errorf("already running: %s", path)
		}
		return nil
	}
}
