package child

import (
	"errors"

	"github.com/leasereap/leasereap/leases/records"
)

// The hidden commands with which hold starts this program again.
const (
	pausedChildCommand = "__paused-child"
	lockHolderCommand  = records.LockHolderArgument
)

var (
	// ErrHelperArguments means that a helper was started with arguments that hold never gives.
	ErrHelperArguments = errors.New("this command is only for hold's own use")
	// ErrNotResumed ends a paused child whose hold did not get the lease.
	ErrNotResumed = errors.New("hold did not get the lease")
)

// Helper returns the main function of the hidden command with this name, or nil.
// The function needs at least one argument.
func Helper(name string) func(args []string) error {
	switch name {
	case pausedChildCommand:
		return runPaused
	case lockHolderCommand:
		return holdLock
	default:
		return nil
	}
}
