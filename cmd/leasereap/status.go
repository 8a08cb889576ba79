package main

import (
	"bufio"
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases/reaper"
	"github.com/leasereap/leasereap/leases/records"
)

func newStatus() *cobra.Command {
	flags := sourceFlags{onePass: true}
	var asJSON bool
	command := &cobra.Command{
		Use:   "status [SOURCE...]",
		Short: "List the records and their verdicts, and change nothing",
		Long:  "List the records and their verdicts, and change nothing.\n\n" + sourceHelp,
		Example: `  leasereap status
  leasereap status --json | jq 'select(.verdict == "unknown")'`,
		RunE: action(func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				flags.resolver.ConfigPath = configToInspect(flags.resolver.ConfigPath)
			}
			sources, reports, err := flags.inspect(args)
			if _, misused := errors.AsType[exitError](err); misused {
				return err
			}
			out := bufio.NewWriter(os.Stdout)
			switch {
			case asJSON:
				for _, d := range reports {
					output.JSON(out, output.StatusLineOf(d))
				}
			case len(reports) > 0:
				output.StatusTable(out, reports)
			case err == nil:
				output.NoRecords(out, sources, len(args) > 0)
			}
			return cmp.Or(err, out.Flush())
		}),
	}
	flags.register(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each record")
	return command
}

// inspect also takes the records that cannot be a source: a row, and a lock directory
// that names no owner.
func (f *sourceFlags) inspect(args []string) (sources []reaper.Source, reports []records.Diagnosis, err error) {
	var rest []string
	for _, arg := range args {
		if report, ok := f.loneRecord(arg); ok {
			reports = append(reports, report)
		} else {
			rest = append(rest, arg)
		}
	}
	if len(rest) == 0 && len(args) > 0 {
		return nil, reports, nil
	}
	sources, err = f.sources(rest)
	if err != nil {
		return nil, nil, err
	}
	listed, err := records.List(sources)
	return sources, append(reports, listed...), err
}

func (f *sourceFlags) loneRecord(arg string) (records.Diagnosis, bool) {
	if !isDir(arg) && !strings.Contains(arg, "#") {
		return records.Diagnosis{}, false
	}
	q, err := f.resolver.Query(arg)
	if err != nil || isDir(arg) && !q.IsRecordDirectory() {
		return records.Diagnosis{}, false
	}
	d, err := q.Judge()
	return d, err == nil && (!isDir(arg) || d.Problem != "")
}
