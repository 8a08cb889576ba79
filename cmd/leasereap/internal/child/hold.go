package child

import (
	"os"
	"time"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases/hold"
)

// descendantGrace is how long hold waits for the command's descendants to exit after a
// signal has ended the command. After that, hold exits and they keep the lease.
const descendantGrace = 100 * time.Millisecond

// RunUnderLease takes the lease at path, runs argv, and releases the lease. It
// returns an ExitError, or the reason why the lease could not be taken.
func RunUnderLease(path string, o hold.Options, argv []string) error {
	program, err := lookPath(argv[0])
	if err != nil {
		return err
	}
	relay := newRelay()
	defer relay.close()
	paused := &pausedChild{}
	defer paused.close()
	ctx, stopListening := untilSignal(relay.signals)
	o.Share = func(lock *os.File) (int, error) { return paused.start(lock, program, argv) }
	lease, err := hold.Acquire(ctx, path, o)
	relay.awaitReady()
	if interrupted := stopListening(); interrupted != nil {
		err = interrupted
	}
	if lease == nil {
		return err
	}
	var exit ExitError
	if err == nil {
		paused.resume()
		relay.during(paused.process, func() { exit = paused.wait() })
		err = exit
	}
	var failure error
	if exit.bySignal() || relay.askedToEnd && exit.Code != 0 { // a script may trap the signal, and exit
		paused.awaitDescendantsIfUnlocked()
		paused.left, failure = lease.ReleaseOrLeave(descendantGrace)
	} else {
		failure = lease.Release()
	}
	if failure != nil {
		output.Warn(failure)
	}
	return err
}
