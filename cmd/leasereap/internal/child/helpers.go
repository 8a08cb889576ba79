package child

import (
	"errors"
	"fmt"

	"github.com/leasereap/leasereap/leases/records"
)

// pausedChildCommand is the hidden command with which hold starts this program again.
const pausedChildCommand = "__paused-child"

var (
	// ErrHelperArguments means that a helper was started with arguments that hold never gives.
	ErrHelperArguments = errors.New("this command is only for hold's own use")
	// ErrNotResumed ends a paused child whose hold did not get the lease.
	ErrNotResumed = errors.New("hold did not get the lease")
)

// Helper returns the main function of the hidden command with this name, or nil. The function
// needs at least one argument. On Linux, package early has run first.
func Helper(name string) func(args []string) error {
	switch name {
	case pausedChildCommand:
		return runPaused
	case records.LockHolderArgument:
		return func([]string) error { return fmt.Errorf("%s: %w", name, ErrHelperArguments) }
	default:
		return nil
	}
}
