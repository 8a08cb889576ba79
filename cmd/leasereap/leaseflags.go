package main

import (
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/hold"
	"github.com/leasereap/leasereap/leases/records"
)

// leaseFlags are the flags of the commands that take a lease of our own.
type leaseFlags struct {
	target
	options hold.Options
}

func (f *leaseFlags) register(command *cobra.Command) {
	f.target.register(command)
	command.Flags().DurationVar(&f.options.Wait, "wait", 0, "how long to wait for the holder, such as 30s; -1s waits for ever")
	command.Flags().StringVar(&f.options.Label, "label", "", "`TEXT` that says what the lease is for, shown in refusals, status and events")
}

// refusal writes a *hold.BusyError with the lease's holders and the way out, and gives
// it the exit code exitBusy. Any other error is returned as it is.
func refusal(err error) error {
	busy, ok := errors.AsType[*hold.BusyError](err)
	if !ok {
		return err
	}
	output.Warn(err)
	var q records.Query
	q.Path, _ = filepath.Abs(busy.Path)
	q.Format, _ = formats.Preset("leasereap") // hold has just used both
	if r, err := q.Open(); err == nil {
		defer r.Close()
		if d, err := r.Diagnose(); err == nil {
			output.WarnOfNextStep(d, []string{q.Path})
		}
	}
	return exitError{code: exitBusy}
}
