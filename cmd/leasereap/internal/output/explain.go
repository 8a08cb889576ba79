package output

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/diagnosis"
	"github.com/leasereap/leasereap/internal/shell"
	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/events"
)

// Evidence writes what is known about a record and its holders, and its verdict.
func Evidence(w io.Writer, d diagnosis.Diagnosis) {
	r := d.Report
	row := func(label, text string) {
		if text != "" {
			fmt.Fprintf(w, "%-9s %s\n", label, events.Escape(text))
		}
	}
	owner := r.Record.Owner
	fmt.Fprintf(w, "%-9s %s\n", "record", recordName(r))
	row("source", r.Source)
	row("written", timeAndAge(r.Record.Written))
	for _, name := range slices.Sorted(maps.Keys(r.Fields)) {
		row("", name+": "+r.Fields[name])
	}
	if r.Record.Problem == "" {
		for o := range r.Record.Owners() {
			if o == r.Record.Command {
				row("command", describeOwner(o))
			} else {
				row("owner", describeOwner(o))
			}
		}
		if n := r.Facts.Note; n != nil {
			for _, o := range n.Owners {
				row("note", "leasereap saw "+describeOwner(o)+describeFate(n))
			}
		} else if r.Facts.Exposed {
			row("note", "none; it takes a 'leasereap run' or 'watch' that saw the owner write, as this user and with this XDG_STATE_HOME")
		}
		row("here", describeSite(r.Facts.Site))
		if r.Facts.Sibling {
			row("", "leasereap in another container is present in this folder")
		}
		if len(r.Facts.Processes) == 0 {
			row("process", fmt.Sprintf("none that we can see has pid %d", owner.PID))
		}
		for _, p := range r.Facts.Processes {
			row("process", describeProcess(p))
		}
		if c := r.Facts.Clock; c.DriftKnown && owner.Start.OS == "" && r.Facts.Kernel() == "linux" {
			row("clock", ClockSteps(c.Drift, c.DriftIsMinimum))
		}
	}
	holderRows(row, d)
	because := r.Because
	if why, wayOut, _ := strings.Cut(because, "; "); d.Refusal() != "" && strings.Contains(wayOut, "leasereap free") {
		because = why // the holders, of which a verdict knows nothing, rule that way out
	}
	row("verdict", r.Verdict.String()+": "+because)
}

// Explain writes the evidence, what a watch would do, and the user's next step.
func Explain(w io.Writer, d diagnosis.Diagnosis, step diagnosis.Step) {
	Evidence(w, d)
	if d.Watch != "" {
		fmt.Fprintf(w, "%-9s %s\n", "next", events.Escape(d.Watch))
	}
	fmt.Fprintf(w, "\n%s\n", events.Escape(step.Advice))
	if len(step.Command) > 0 {
		fmt.Fprintln(w, " ", shell.Line(step.Command))
	}
}

// clauses takes pairs of a label and a value, and joins those whose value is not
// empty.
func clauses(pairs ...string) string {
	var kept []string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			kept = append(kept, pair[0]+" "+pair[1])
		}
	}
	return strings.Join(kept, ", ")
}

func describeOwner(o leases.Owner) string {
	text := clauses("pid", fmt.Sprint(o.PID), "start", o.Start.String(), "host", o.Host, "boot", o.Boot, "namespace", o.Namespace)
	if o.Start.OS == "" {
		text += "; no exact start is recorded"
	}
	return text
}

func describeFate(n *leases.Note) string {
	switch {
	case n.Rebooted:
		return "; that was an earlier boot"
	case n.Ended:
		return "; that container has ended"
	default:
		return ""
	}
}

func describeSite(s leases.Site) string {
	text := clauses("host", s.Host, "boot", s.Boot, "namespace", s.Namespace)
	if s.Remote {
		text += "; a network or cross-OS filesystem"
	}
	if s.Exposed {
		text += "; a container or sandbox"
	}
	return text
}

func describeProcess(p leases.Process) string {
	text := fmt.Sprint("pid ", p.Outer)
	if p.Outer != p.PID {
		text += fmt.Sprintf(" (%d in its container)", p.PID)
	}
	switch {
	case p.Foreign:
		return text + " is hidden from us, and is another user's"
	case p.Hidden:
		return text + " is hidden from us"
	case p.Init:
		return text + fmt.Sprintf(" is this system's init, %q, which owns no record", p.Name)
	case p.Thread:
		return text + fmt.Sprintf(" is a thread, of %q", p.Name)
	}
	return text + fmt.Sprintf(" is %q, start %d (%s)", p.Name, p.Start, timeAndAge(p.Started))
}
