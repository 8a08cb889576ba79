package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases/records"
)

func newExplain() *cobra.Command {
	var flags recordFlags
	var asJSON bool
	command := &cobra.Command{
		Use:     "explain [--json] PATH",
		Short:   "Show who holds a record, its verdict, and the command to run next",
		Long:    "Show who holds a record, its verdict, and the command to run next. Nothing is changed.\n\n" + recordHelp,
		Example: "  leasereap explain .git/index.lock",
		RunE: action(func(_ *cobra.Command, args []string) error {
			flags.resolver.ConfigPath = configToInspect(flags.resolver.ConfigPath)
			q, err := flags.query(args)
			if err != nil {
				return err
			}
			err = explain(q, flags.argsFor(q), asJSON)
			if err != nil && asJSON {
				output.JSON(os.Stdout, output.EmptyExplanation(lineWithoutRecord(q.Path, err)))
			}
			return err
		}),
	}
	flags.register(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object: the fields of status, and holders, blockers and next")
	return command
}

func explain(q records.Query, args []string, asJSON bool) error {
	r, err := q.OpenAny()
	if err != nil {
		return err
	}
	defer r.Close()
	d, err := r.Diagnose()
	switch {
	case err != nil:
	case asJSON:
		output.JSON(os.Stdout, output.ExplanationOf(d, args))
	default:
		output.Explain(os.Stdout, d, r.WatchWould(d), args)
	}
	return err
}
