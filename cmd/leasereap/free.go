package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/diagnosis"
	"github.com/leasereap/leasereap/cmd/leasereap/internal/lookup"
	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/reaper"
)

func newFree() *cobra.Command {
	var flags recordFlags
	var yes bool
	command := &cobra.Command{
		Use:   "free [--yes] PATH",
		Short: "Remove one record, unless it is in use",
		Long: `Remove one record with its companions, under its program's guard, and write an
event. A dead record goes at once. For one that is unknown or names no owner, free
shows the evidence and asks.

It always refuses a live owner's record, one that is open or locked, a lock whose
git may still run, and what must never be removed. The exit code is then 1.

` + recordHelp,
		Example: "  leasereap free .git/index.lock",
		RunE: action(func(_ *cobra.Command, args []string) error {
			l, err := flags.lookup(args)
			if err != nil {
				return err
			}
			err = free(l, yes, flags.argsFor(l))
			if !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			_, err = l.Find() // it may have gone while we asked
			if none, ok := errors.AsType[lookup.NoRecordError](err); ok && none.Missing {
				return exitError{0, fmt.Errorf("nothing to free: %w", err)}
			} else if why := reaper.NeverRemoved(l.Path); why != "" {
				return fmt.Errorf("%s stays, as %s", l.Path, why)
			}
			return cmp.Or(err, fmt.Errorf("%s stays, as it has changed", l.Path))
		}),
	}
	flags.register(command)
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return command
}

// free removes the record, or says why not. args name it to another command.
func free(l lookup.Lookup, yes bool, args []string) error {
	d, err := diagnosis.Make(l)
	if err != nil {
		return err
	}
	if why := d.Refusal(); why != "" {
		if output.Warn(fmt.Errorf("%s stays, as %s", l.Path, why)); d.Busy() != "" {
			output.WarnOfHolders(d, d.NextStep(args))
		}
		return exitError{code: exitFailure}
	}
	if d.NeedsConsent() {
		output.Evidence(os.Stderr, d)
		if err := confirm(d, yes); err != nil {
			return fmt.Errorf("%s stays: %w", l.Path, err)
		}
	}
	ctx, stop := untilStopped()
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that a closed pipe is an error that we can report
	stdout, stderr := new(output.Screen).SinkFor(os.Stdout), new(output.Screen).SinkFor(os.Stderr)
	err = d.Do(ctx, reaper.RemovalOptions{Events: stdout, Later: l.Configured, Fallback: stderr, Version: version(), Check: func() error {
		if d.FindHolders(); d.Busy() != "" {
			return errors.New(d.Busy())
		}
		return nil
	}})
	if err != nil {
		return fmt.Errorf("%s: %w", l.Path, err)
	}
	return nil
}

func confirm(d diagnosis.Diagnosis, yes bool) error {
	doubt := "nothing proves that its owner is gone"
	if d.Verdict.State == leases.Dead {
		doubt = "its format is a guess, and it may hold data"
	}
	if yes {
		return nil
	} else if !output.IsTerminal(os.Stdin) || !output.IsTerminal(os.Stderr) {
		return errors.New(doubt + ", and there is no terminal to ask on; if you are sure, add --yes")
	}
	fmt.Fprintf(os.Stderr, "\nFree it, although %s? [y/N] ", doubt)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return errors.New("the answer was not yes")
	}
	return nil
}
