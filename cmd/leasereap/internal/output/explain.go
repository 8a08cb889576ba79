package output

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/records"
	"github.com/leasereap/leasereap/leases/wording"
)

// Evidence writes what is known about a record and its holders, and its verdict.
func Evidence(w io.Writer, d records.Diagnosis) {
	for _, row := range wording.Evidence(d) {
		fmt.Fprintf(w, "%-9s %s\n", row.Label, events.Escape(row.Text))
	}
}

// Explain writes the evidence, what a watch would do, and the user's next step. args name the
// record to leasereap.
func Explain(w io.Writer, d records.Diagnosis, watch string, args []string) {
	Evidence(w, d)
	if watch != "" {
		fmt.Fprintf(w, "%-9s %s\n", "next", events.Escape(watch))
	}
	fmt.Fprintf(w, "\n%s\n", events.Escape(wording.Advice(d)))
	if command := wording.NextCommand(d, args); len(command) > 0 {
		fmt.Fprintln(w, " ", wording.Command(command))
	}
}

// Explanation is the object of explain --json. No list in it is nil.
type Explanation struct {
	StatusLine
	Holders  []holder  `json:"holders"`
	Blockers []blocker `json:"blockers"`
	Next     []string  `json:"next"`
}

type holder struct {
	PID     int      `json:"pid"`
	Holds   []string `json:"holds"`
	Name    string   `json:"name,omitempty"`
	User    string   `json:"user,omitempty"`
	Started string   `json:"started,omitempty"`
	Folder  string   `json:"cwd,omitempty"`
}

type blocker struct {
	Kind    string `json:"kind"`
	PID     int    `json:"pid,omitempty"`
	Message string `json:"message"`
}

// EmptyExplanation is for a path that has no record.
func EmptyExplanation(line StatusLine) Explanation {
	return Explanation{line, []holder{}, []blocker{}, []string{}}
}

// ExplanationOf leaves out command lines, since JSON tends to end up in logs.
func ExplanationOf(d records.Diagnosis, args []string) Explanation {
	e := EmptyExplanation(StatusLineOf(d))
	for _, h := range wording.Holders(d) {
		e.Holders = append(e.Holders, holder{h.PID, h.Holds(), h.Name, h.UserName(), timestamp(h.Started), h.Folder})
	}
	for _, b := range d.Blockers {
		e.Blockers = append(e.Blockers, blocker{string(b.Kind), b.Process.PID, wording.Blocker(d, b)})
	}
	e.Next = wording.NextCommand(d, args)
	return e
}

// WarnOfNextStep lists a record's holders, and what to do. Command lines may hold secrets, so
// they go only to a terminal.
func WarnOfNextStep(d records.Diagnosis, args []string) {
	holders := wording.Holders(d)
	for _, h := range holders[:min(len(holders), wording.MaxHolders)] {
		what := h.Name
		if IsTerminal(os.Stderr) {
			what = h.CommandLine()
		}
		Say(fmt.Sprintf("pid %d (%s): %s", h.PID, what, h.Origin()))
	}
	fmt.Fprintln(os.Stderr, "leasereap:", strings.TrimSpace(events.Escape(wording.Advice(d))+" "+wording.Command(wording.NextCommand(d, args))))
}
