package wording

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
)

// Row is one line of evidence. One with no Label goes on from the row before it.
type Row struct{ Label, Text string }

type rows []Row

func (r *rows) add(label, text string) {
	if text != "" {
		*r = append(*r, Row{label, text})
	}
}

// Evidence lists what is known about a record and its holders, and its verdict.
func Evidence(d lifecycle.Diagnosis) []Row {
	var r rows
	if gits, isGits := d.Answer(lifecycle.RunsGit); isGits && gits.Coverage == lifecycle.SomeUnseen {
		r.add("warning", "we cannot see every git that may own this lock, as "+unseenBecause(d.Facts))
	}
	r.add("record", Name(d.Path, d.Row))
	r.add("source", d.Source)
	r.add("written", timeAndAge(d.Written))
	for _, field := range d.Fields {
		r.add("", field.Name+": "+field.Value)
	}
	if d.Problem == "" {
		r.owners(d.Record, d.Facts)
	}
	r.holders(d)
	r.add("verdict", d.Verdict().String()+": "+Because(d.Verdict(), d.Record, d.Facts))
	return r
}

func unseenBecause(f leases.Facts) string {
	switch {
	case f.Exposed():
		return "we run in a container or sandbox, and those outside it can reach this folder"
	case f.Sharing != 0:
		return "other machines may share this folder"
	default:
		return "/proc hides the processes of the lock's user"
	}
}

func (r *rows) owners(record leases.Record, f leases.Facts) {
	for o := range record.Owners() {
		if o == record.Command {
			r.add("command", describeOwner(o))
		} else {
			r.add("owner", describeOwner(o))
		}
	}
	if f.Note != nil {
		for _, o := range f.Note.Owners {
			r.add("note", "leasereap saw "+describeOwner(o)+describeFate(f.Note))
		}
	} else if f.Exposed() {
		r.add("note", "none; it takes a 'leasereap run' or 'watch' that saw the owner write, as this user and with this XDG_STATE_HOME")
	}
	r.add("here", describeSite(f.Site))
	if f.Siblings.Present() {
		r.add("", "leasereap in another container is present in this folder")
	}
	if len(f.Processes) == 0 {
		r.add("process", fmt.Sprintf("none that we can see has pid %d", record.Owner.PID))
	}
	for _, p := range f.Processes {
		r.add("process", describeProcess(p))
	}
	if f.Clock.DriftKnown && record.Owner.Start.OS == "" && f.Kernel() == "linux" {
		r.add("clock", ClockSteps(f.Clock.Drift, f.Clock.DriftIsMinimum))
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
	if s.Remote() {
		text += "; a network or cross-OS filesystem"
	}
	if s.Exposed() {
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
