package output

import (
	"fmt"
	"io"

	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/records"
	"github.com/leasereap/leasereap/leases/wording"
)

// fixLine is the object of fix --json.
type fixLine struct {
	Explanation
	Port  int    `json:"port,omitempty"`
	Freed bool   `json:"freed"`
	Aside string `json:"moved_to,omitempty"`
}

// FindJSON writes one find. args name its record to leasereap.
func FindJSON(w io.Writer, f *records.Find, args []string) {
	line := fixLine{ExplanationOf(f.Diagnosis, args), f.Port, f.Freed, f.Aside}
	line.Next = wording.NextAfterFix(f.Diagnosis, args)
	if f.Freed {
		line.Explanation = EmptyExplanation(line.StatusLine)
		line.Message = wording.Because(f.Verdict(), f.Record, f.Facts)
	}
	JSON(w, line)
}

// Find writes what has become of one find or, if it stays, who holds it and what to run.
func Find(w io.Writer, f *records.Find, args []string, wouldFree bool) {
	subject := events.Escape(wording.Subject(f.Diagnosis))
	switch {
	case f.Aside != "":
		fmt.Fprintf(w, "moved %s to %s, with all that it held\n", subject, events.Escape(f.Aside))
	case f.Freed:
		fmt.Fprintln(w, "freed", subject)
	case wouldFree:
		fmt.Fprintln(w, "would free", subject)
	default:
		Obstacle(w, f.Diagnosis)
		fmt.Fprintln(w, " ", events.Escape(wording.Advice(f.Diagnosis)))
		if command := wording.NextAfterFix(f.Diagnosis, args); len(command) > 0 {
			fmt.Fprintln(w, "   ", wording.Command(command))
		}
	}
}

// Obstacle writes a find's verdict and its holders.
func Obstacle(w io.Writer, d records.Diagnosis) {
	fmt.Fprintln(w, events.Escape(wording.Summary(d)))
	holders := wording.Holders(d)
	for _, h := range holders[:min(len(holders), wording.MaxHolders)] {
		fmt.Fprintf(w, "  pid %d: %s\n", h.PID, events.Escape(h.CommandLine()))
		fmt.Fprintf(w, "    %s\n", events.Escape(h.Whereabouts()))
	}
	if more := len(holders) - wording.MaxHolders; more > 0 {
		fmt.Fprintln(w, "  and", more, "more")
	}
}

// hookOutput is what Claude Code reads from a hook.
type hookOutput struct {
	Specific struct {
		Event   string `json:"hookEventName"`
		Context string `json:"additionalContext"`
	} `json:"hookSpecificOutput"`
}

// ToClaudeCode adds a report to what the model is told of a failed tool call.
func ToClaudeCode(w io.Writer, report string) {
	var out hookOutput
	out.Specific.Event, out.Specific.Context = "PostToolUseFailure", report
	JSON(w, out)
}
