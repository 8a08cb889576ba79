package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/events"
)

func newCheck() *cobra.Command {
	var flags recordFlags
	var asJSON bool
	command := &cobra.Command{
		Use:   "check PATH",
		Short: "Ask whether a record's owner is alive",
		Long: `Print a record's verdict, and exit with 0 for alive, 1 for dead, 3 for unknown,
or 4 if the path is free or is no record.

` + recordHelp,
		Example: "  leasereap check /run/app.pid && echo running",
		RunE: action(func(_ *cobra.Command, args []string) error {
			q, err := flags.query(args)
			if err != nil {
				return err
			}
			var line output.StatusLine
			var exit exitError
			switch d, err := q.Judge(); {
			case errors.Is(err, fs.ErrNotExist):
				line, exit.code = lineWithoutRecord(q.Path, err), exitNoRecord
			case err != nil: // the usual code for a failure would read as "dead"
				line, exit = lineWithoutRecord(q.Path, err), exitError{exitUnknown, err}
			default:
				line = output.StatusLineOf(d)
				exit.code = map[leases.State]int{leases.Dead: exitDead, leases.Unknown: exitUnknown}[line.Verdict]
			}
			if asJSON {
				output.JSON(os.Stdout, line)
			} else if exit.err == nil {
				fmt.Printf("%s (%s): %s\n", line.Verdict, line.Reason, events.Escape(line.Message))
			}
			return exit
		}),
	}
	flags.register(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON object, as status does")
	return command
}
