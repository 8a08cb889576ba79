package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases/records"
	"github.com/leasereap/leasereap/leases/wording"
)

func newWait() *cobra.Command {
	var flags recordFlags
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "wait [--timeout D] PATH",
		Short: "Wait until a record's owner is gone or has released it",
		Long: `Wait until a record's owner is gone or has released it, and change nothing.
The exit code is 1 if the time runs out.

` + recordHelp,
		Example: "  leasereap wait --timeout 30s /run/app.pid",
		RunE: action(func(command *cobra.Command, args []string) error {
			q, err := flags.query(args)
			if err != nil {
				return err
			}
			ctx := context.Background()
			if timeout < 0 {
				return usage(errors.New("--timeout: expected a duration that is not negative"))
			} else if command.Flags().Changed("timeout") {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, timeout)
				defer cancel()
			}
			switch err := waitFor(ctx, q, flags.argsFor(q)); {
			case errors.Is(err, fs.ErrNotExist):
				return nil
			case !errors.Is(err, context.DeadlineExceeded):
				return err
			}
			err = fmt.Errorf("gave up on %s after %v", q.Path, timeout)
			if last, failure := q.Judge(); failure == nil {
				err = fmt.Errorf("%w: it is %v", err, last.Verdict())
			}
			return err
		}),
	}
	flags.register(command)
	command.Flags().DurationVar(&timeout, "timeout", 0, "give up after this long (default: never)")
	return command
}

func waitFor(ctx context.Context, q records.Query, args []string) error {
	r, err := q.OpenAny()
	if none, ok := errors.AsType[records.NoRecordError](err); ok && !none.Missing() {
		output.Say("not waiting: " + none.Error())
	}
	if err != nil {
		return err
	}
	defer r.Close()
	remains, err := r.Wait(ctx, func(d records.Diagnosis) {
		if d.Ownerless {
			output.Say(wording.AwaitingRemoval(d))
		}
	})
	if remains != nil {
		output.Say(wording.Remains(*remains))
		output.WarnOfNextStep(*remains, args)
	}
	return err
}
