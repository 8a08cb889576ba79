package output

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/reaper"
	"github.com/leasereap/leasereap/leases/records"
	"github.com/leasereap/leasereap/leases/wording"
)

// StatusLine is a record in the output of --json.
type StatusLine struct {
	Path    string        `json:"path"`
	Row     string        `json:"row,omitempty"`
	Source  string        `json:"source"`
	PID     int           `json:"pid,omitempty"`
	Verdict leases.State  `json:"verdict"`
	Reason  leases.Reason `json:"reason"`
	Written string        `json:"written,omitempty"`
	Message string        `json:"message"`
	Label   string        `json:"label,omitempty"`
}

// StatusLineOf returns a record's line.
func StatusLineOf(d records.Diagnosis) StatusLine {
	return StatusLine{d.Path, d.Row, d.Source, d.Owner.PID, d.Verdict().State, d.Verdict().Reason, timestamp(d.Written), wording.Message(d), d.FieldMap()["label"]}
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// JSON writes one object on a line of its own.
func JSON[T StatusLine | Explanation | scanLine | fixLine | hookOutput](w io.Writer, object T) {
	line, _ := json.Marshal(object) // strings, integers and booleans cannot fail
	fmt.Fprintf(w, "%s\n", events.EscapeJSON(line))
}

// StatusTable writes a row for each report, and a count of the verdicts. It uses
// colour if stdout does.
func StatusTable(w io.Writer, reports []records.Diagnosis) {
	verdictTable(w, reports)
	fmt.Fprintf(w, "\n%s\n", countVerdicts(reports))
}

func verdictTable(w io.Writer, reports []records.Diagnosis) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	p := painterFor(os.Stdout)
	label := func(string) string { return "" }
	if slices.ContainsFunc(reports, func(r records.Diagnosis) bool { return r.FieldMap()["label"] != "" }) {
		label = func(text string) string { return events.Escape(cmp.Or(text, "-")) + "\t" }
	}
	fmt.Fprintln(table, p.paint(plain, "VERDICT")+"\tREASON\tPID\tAGE\tSOURCE\t"+label("LABEL")+"PATH")
	for _, r := range reports {
		pid := "-"
		if r.Owner.PID != 0 {
			pid = strconv.Itoa(r.Owner.PID)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", p.paint(verdictColours[r.Verdict().State], string(r.Verdict().State)), r.Verdict().Reason, pid,
			wording.Age(r.Written), events.Escape(r.Source), label(r.FieldMap()["label"])+recordName(r))
	}
	table.Flush()
}

func countVerdicts(reports []records.Diagnosis) string {
	counts := map[leases.State]int{}
	for _, r := range reports {
		counts[r.Verdict().State]++
	}
	return fmt.Sprintf("%d alive, %d dead, %d unknown", counts[leases.Alive], counts[leases.Dead], counts[leases.Unknown])
}

// maxListedPaths is how many paths NoRecords lists. It counts more than that.
const maxListedPaths = 8

// NoRecords says where status looked in vain, and how to look further. named is set
// if the sources came from the command line.
func NoRecords(w io.Writer, sources []reaper.Source, named bool) {
	switch {
	case len(sources) <= maxListedPaths:
		fmt.Fprintln(w, "no records in")
		for _, s := range sources {
			fmt.Fprintln(w, " ", events.Escape(s.Path))
		}
	case named:
		fmt.Fprintf(w, "no records in %d places\n", len(sources))
	default:
		fmt.Fprintf(w, "no records in %d places; 'leasereap config check' lists them\n", len(sources))
	}
	command := "leasereap scan"
	if named {
		command += " " + scanArgument(sources)
	}
	fmt.Fprintf(w, "to look for lock and pid files of any program, run: %s\n", command)
}

// scanArgument is the one folder that status was given, if a shell would take it as
// it is, and else a placeholder.
func scanArgument(sources []reaper.Source) string {
	if len(sources) == 1 && wording.Command([]string{sources[0].Path}) == sources[0].Path {
		if info, err := os.Stat(sources[0].Path); err == nil && info.IsDir() {
			return sources[0].Path
		}
	}
	return "DIR"
}

func recordName(d records.Diagnosis) string { return events.Escape(wording.Name(d.Path, d.Row)) }
