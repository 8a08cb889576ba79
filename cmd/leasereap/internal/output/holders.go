package output

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/diagnosis"
	"github.com/leasereap/leasereap/cmd/leasereap/internal/holder"
	"github.com/leasereap/leasereap/cmd/leasereap/internal/lookup"
	"github.com/leasereap/leasereap/internal/shell"
	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/watcher/process"
)

const (
	maxHolders     = 5
	maxCommandLine = 300
)

func holderRows(row func(label, text string), d diagnosis.Diagnosis) {
	list := func(label string, processes []holder.Process) {
		for _, p := range processes[:min(len(processes), maxHolders)] {
			row(label, fmt.Sprintf("pid %d%s", p.PID, describeRole(p)))
			row("", argsOf(p))
			row("", describeOrigin(p))
		}
		if more := len(processes) - maxHolders; more > 0 {
			row(label, fmt.Sprint("and ", more, " more"))
		}
	}
	list("holder", d.Holders)
	switch _, used := d.Opener(); {
	case used || d.Basis != lookup.Ownerless:
	case holder.SeesOpenFiles:
		row("holder", "no process that we can see has it open or locked")
	default:
		row("holder", "this OS does not show who has it open; 'leasereap free' tests its lock")
	}
	if d.GitLock && len(d.Gits) == 0 {
		row("git", "no git process older than the lock is running in that repository")
	} else if d.GitLock {
		row("git", "a git process that may be older than the lock is still running in that repository; it may be waiting for an editor or a hook")
		list("", d.Gits)
		if clock := process.Now(); d.Gits[0].Started.After(d.Record.Written) && clock.DriftKnown {
			row("clock", ClockSteps(clock.Drift, clock.DriftIsMinimum)+"; after a step, a process can look younger than it is")
		}
	}
}

func describeRole(p holder.Process) string {
	var role string
	if p.Named {
		role = ", which the record names"
	} else if p.Use != holder.None {
		role = ", which the record does not name"
	}
	return role + map[holder.Use]string{holder.Open: "; it has the file open", holder.Locked: "; it holds the kernel lock"}[p.Use]
}

func argsOf(p holder.Process) string {
	line := cmp.Or(strings.Join(p.Args, " "), p.Name)
	if len(line) > maxCommandLine {
		return strings.ToValidUTF8(line[:maxCommandLine], "") + "..."
	}
	return line
}

func describeOrigin(p holder.Process) string {
	if p.Started.IsZero() {
		return "it is hidden from us"
	}
	text := clauses("user", p.User, "age", age(p.Started), "in", p.Container)
	switch parent := fmt.Sprintf("pid %d (%s)", p.Parent, p.ParentName); {
	case p.Orphan:
		return text + "; its parent is gone"
	case p.Parent == 0:
		return text
	case p.Parent == 1:
		return text + "; its parent is gone, unless " + parent + " started it"
	default:
		return text + "; its parent is " + parent
	}
}

// WarnOfHolders follows a refusal. Command lines may hold secrets, so they go
// only to a terminal.
func WarnOfHolders(d diagnosis.Diagnosis, step diagnosis.Step) {
	holders := slices.Concat(d.Holders, d.Gits)
	for _, p := range holders[:min(len(holders), maxHolders)] {
		what := p.Name
		if IsTerminal(os.Stderr) {
			what = argsOf(p)
		}
		fmt.Fprintln(os.Stderr, "leasereap:", events.Escape(fmt.Sprintf("pid %d (%s): %s", p.PID, what, describeOrigin(p))))
	}
	fmt.Fprintln(os.Stderr, "leasereap:", strings.TrimSpace(events.Escape(step.Advice)+" "+shell.Line(step.Command)))
}
