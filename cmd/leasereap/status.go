package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/reaper"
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
			sources, err := flags.sources(args)
			if err != nil {
				return err
			}
			reports, err := reaper.Inspect(sources)
			out := bufio.NewWriter(os.Stdout)
			switch {
			case asJSON:
				printJSON(out, reports)
			case len(reports) > 0:
				printTable(out, reports)
			case err == nil:
				fmt.Fprintln(out, "no records in")
				for _, s := range sources {
					fmt.Fprintln(out, " ", events.Escape(s.Path))
				}
			}
			return cmp.Or(err, out.Flush())
		}),
	}
	flags.register(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each record")
	return command
}

func printJSON(w io.Writer, reports []reaper.Report) {
	for _, r := range reports {
		var written string
		if t := r.Record.Written; !t.IsZero() {
			written = t.UTC().Format(time.RFC3339Nano)
		}
		line, _ := json.Marshal(struct { // strings and integers cannot fail
			Path    string        `json:"path"`
			Row     string        `json:"row,omitempty"`
			Source  string        `json:"source"`
			PID     int           `json:"pid,omitempty"`
			Verdict leases.State  `json:"verdict"`
			Reason  leases.Reason `json:"reason"`
			Written string        `json:"written,omitempty"`
			Message string        `json:"message"`
		}{r.Path, r.Row, r.Source, r.Record.Owner.PID, r.Verdict.State, r.Verdict.Reason, written, r.Because})
		fmt.Fprintf(w, "%s\n", events.EscapeJSON(line))
	}
}

func printTable(w io.Writer, reports []reaper.Report) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	p := painterFor(os.Stdout)
	fmt.Fprintln(table, p.paint(plain, "VERDICT")+"\tREASON\tPID\tAGE\tSOURCE\tPATH")
	counts := map[leases.State]int{}
	for _, r := range reports {
		pid := "-"
		if r.Record.Owner.PID != 0 {
			pid = strconv.Itoa(r.Record.Owner.PID)
		}
		counts[r.Verdict.State]++
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", p.paint(verdictColours[r.Verdict.State], string(r.Verdict.State)), r.Verdict.Reason, pid,
			age(r.Record.Written), events.Escape(r.Source), recordName(r))
	}
	table.Flush()
	fmt.Fprintf(w, "\n%d alive, %d dead, %d unknown\n", counts[leases.Alive], counts[leases.Dead], counts[leases.Unknown])
}

// recordName is the record as explain and check take it.
func recordName(r reaper.Report) string {
	if r.Row != "" {
		return events.Escape(r.Path + "#" + r.Row)
	}
	return events.Escape(r.Path)
}
