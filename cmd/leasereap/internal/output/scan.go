package output

import (
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/records"
	"github.com/leasereap/leasereap/leases/wording"
)

// scanLine has the fields of status, and more.
type scanLine struct {
	StatusLine
	Watched      bool   `json:"watched"`
	Ownerless    bool   `json:"ownerless,omitempty"`
	NeverRemoved string `json:"never_removed,omitempty"`
	Config       string `json:"config,omitempty"`
}

// ScanJSON writes one JSON line for each finding.
func ScanJSON(w io.Writer, findings []records.Finding) {
	for i, f := range findings {
		line := scanLine{StatusLineOf(f.Diagnosis), f.Guess == nil, f.Ownerless, f.NeverRemoved, configTables(findings[i : i+1])}
		if f.Ownerless {
			line.Source = ""
		}
		JSON(w, line)
	}
}

// ScanTables writes the watched records, the others, and the locks with no owner.
func ScanTables(w io.Writer, findings []records.Finding, counts records.Counts) {
	var all, watched, guessed, ownerless []records.Diagnosis
	for _, f := range findings {
		all = append(all, f.Diagnosis)
		switch {
		case f.Guess == nil:
			watched = append(watched, f.Diagnosis)
		case f.Ownerless:
			ownerless = append(ownerless, f.Diagnosis)
		default:
			guessed = append(guessed, f.Diagnosis)
		}
	}
	section := func(title string, reports []records.Diagnosis, table func(io.Writer, []records.Diagnosis)) {
		if len(reports) > 0 {
			fmt.Fprintln(w, title)
			table(w, reports)
			fmt.Fprintln(w)
		}
	}
	section("Already watched:", watched, verdictTable)
	section("Not watched; the format is a guess:", guessed, verdictTable)
	section("Ownerless; these may be in use, and many such files are meant to stay:", ownerless, ownerlessTable)
	summary := "no records"
	if len(all) > 0 {
		summary = countVerdicts(all)
	}
	fmt.Fprintf(w, "%s in %s", summary, count(counts.Entries, "entry", "entries"))
	if counts.Unreadable > 0 {
		fmt.Fprintf(w, "; %s could not be read", count(counts.Unreadable, "folder", "folders"))
	}
	if counts.Mounts > 0 {
		fmt.Fprintf(w, "; %s not entered", count(counts.Mounts, "mount", "mounts"))
	}
	fmt.Fprintln(w)
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

func ownerlessTable(w io.Writer, reports []records.Diagnosis) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	p := painterFor(os.Stdout)
	fmt.Fprintln(table, p.paint(plain, "VERDICT")+"\tAGE\tPATH")
	for _, r := range reports {
		fmt.Fprintf(table, "%s\t%s\t%s\n", p.paint(verdictColours[r.Verdict().State], string(r.Verdict().State)), wording.Age(r.Written), recordName(r))
	}
	table.Flush()
}

// ScanConfig writes the lines that would watch the guessed records, if there are any.
// keepDefaults is set if these would be the config's first sources.
func ScanConfig(w io.Writer, findings []records.Finding, configPath string, keepDefaults bool) {
	tables := configTables(findings)
	if tables == "" {
		return
	}
	fmt.Fprintf(w, "\n# To watch the guessed records, add this to %s\n", events.Escape(configPath))
	if keepDefaults {
		fmt.Fprint(w, "defaults = true # keeps the presets; it goes once, above every table\n\n")
	}
	fmt.Fprint(w, tables)
}

// ScanProgress shows a scan's progress if stderr is a terminal and the scan takes long.
func ScanProgress() (update func(records.Counts), finish func()) {
	if !IsTerminal(os.Stderr) {
		return nil, func() {}
	}
	var screen Screen
	const interval = time.Second / 10
	shown := time.Now()
	return func(counts records.Counts) {
		if time.Since(shown) >= interval {
			screen.SetProgress(fmt.Sprintf("scanning: %d entries", counts.Entries))
			shown = time.Now()
		}
	}, func() { screen.SetProgress("") }
}
