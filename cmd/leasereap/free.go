package main

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases/reaper"
	"github.com/leasereap/leasereap/leases/records"
	"github.com/leasereap/leasereap/leases/wording"
)

func newFree() *cobra.Command {
	var flags recordFlags
	var yes bool
	command := &cobra.Command{
		Use:   "free [--yes] PATH",
		Short: "Remove one record, unless it is in use",
		Long: `Remove one record with its companions, under its program's guard, and write an
event. A dead record goes at once. For one that is unknown or names no owner, free
shows the evidence and asks. If such a lock was touched in the last 11 seconds,
free first watches it for a heartbeat.

It always refuses a live owner's record, one that is open or locked, a lock whose
git may still run, and what must never be removed. The exit code is then 1.

` + recordHelp,
		Example: "  leasereap free .git/index.lock",
		RunE: action(func(_ *cobra.Command, args []string) error {
			q, err := flags.query(args)
			if err != nil {
				return err
			}
			err = free(q, yes)
			if refused, ok := errors.AsType[records.RefusedError](err); ok {
				output.Warn(refused)
				if len(wording.NextCommand(refused.Diagnosis, nil)) > 0 {
					output.WarnOfNextStep(refused.Diagnosis, flags.argsFor(q))
				}
				return exitError{code: exitFailure}
			}
			switch none, noRecord := errors.AsType[records.NoRecordError](err); {
			case noRecord && none.Missing():
				return exitError{0, fmt.Errorf("nothing to free: %w", err)}
			case noRecord && records.NeverRemoved(q.Path) != "":
				return fmt.Errorf("%s stays, as %s", q.Path, records.NeverRemoved(q.Path))
			default:
				return err
			}
		}),
	}
	flags.register(command)
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return command
}

func free(q records.Query, yes bool) error {
	r, err := q.OpenAny()
	if err != nil {
		return err
	}
	defer r.Close()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that a closed pipe is an error that we can report
	o := freeOptions(os.Stdout, q.Configured)
	o.Ask = func(d records.Diagnosis) error { return confirm(d, yes) }
	err = r.Free(o)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", q.Path, err)
	}
	return err
}

func freeOptions(eventStream *os.File, configured []reaper.Source) records.FreeOptions {
	return records.FreeOptions{
		Waiting:       func(d records.Diagnosis) { output.Say(wording.AwaitingHeartbeat(d)) },
		Interruptible: untilStopped,
		Events:        new(output.Screen).SinkFor(eventStream), Fallback: new(output.Screen).SinkFor(os.Stderr),
		Later: configured, Version: version(),
	}
}

func confirm(d records.Diagnosis, yes bool) error {
	output.Evidence(os.Stderr, d)
	doubt := wording.Doubt(d)
	if yes {
		return nil
	} else if !output.IsTerminal(os.Stdin) || !output.IsTerminal(os.Stderr) {
		return errors.New("it stays, as " + doubt + ", and there is no terminal to ask on; if you are sure, add --yes")
	}
	return ask(bufio.NewReader(os.Stdin), "\n"+wording.Question(d))
}

// ask returns nil for a yes.
func ask(answers *bufio.Reader, question string) error {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answer, _ := answers.ReadString('\n')
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return errors.New("it stays, as the answer was not yes")
	}
	return nil
}
