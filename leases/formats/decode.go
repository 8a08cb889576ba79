package formats

import (
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/leasereap/leasereap/leases"
)

// Reading is what a format makes of one entry.
type Reading struct {
	leases.Record
	// Fields are those of the format's that the record has, in order of name.
	Fields []Field
	// Keep and Locks are set where the format's Keep and Locked hold.
	Keep, Locks bool
	// Project is the owner's working folder, or "".
	Project string
}

// Field is a value that may be shown.
type Field struct{ Name, Value string }

func isUUID(s string) bool {
	return len(s) == 36 && strings.Count(s, "-") == 4 && strings.Trim(s, "0123456789abcdefABCDEF-") == ""
}

// namespace spells a bare inode number as /proc/PID/ns/pid does.
func namespace(text string) string {
	if text != "" && strings.Trim(text, "0123456789") == "" {
		return "pid:[" + text + "]"
	}
	return text
}

// Decode reads an entry from its name and its content: a file's bytes, a link's
// target, or a row as a JSON object; nil if there is none. It returns false if the
// entry is no record of this format. One that it cannot understand has a Problem.
func (f *Format) Decode(name string, content []byte) (Reading, bool) {
	d := newDocument(name, content)
	if f.ownerless || f.LearnsOwners() {
		r := Reading{Record: leases.Record{Problem: "it names no owner", Ownerless: true}}
		text, _ := d.get(f.PID)
		if pid, ok := parsePID(text); ok && f.PID.Line != 0 {
			r.AddOwners(leases.Owner{PID: pid})
		}
		return r, true
	}
	// A torn record may be one that Only would hold for, were it whole.
	if f.Only != nil && !d.holds(f.Only) && (content == nil || d.whole(&f.Only.Value)) || d.holds(f.Skip) && d.problem == "" {
		return Reading{}, false
	}
	r := Reading{Keep: d.holds(f.Keep), Locks: d.holds(f.Locked), Project: d.string(f.Project)}
	r.SelfWritten, r.NativePID = f.SelfWritten, f.NativePIDs
	r.Owner = leases.Owner{PID: f.pid(d), Host: d.string(f.Host), Namespace: namespace(d.string(f.Namespace))}
	r.Owner.Start, r.Machine = d.start(f.Start), d.string(f.Machine)
	if text, from := d.get(f.Command.PID); from != nil {
		r.Command = leases.Owner{PID: d.pid(text), Start: d.start(f.Command.Start)}
	}
	for _, v := range f.OtherPIDs {
		r.AddOwners(d.otherOwners(v)...)
	}
	if d.holds(f.Windows) && runtime.GOOS != "windows" {
		r.Owner.Start = leases.Fingerprint{OS: "windows"}
	}
	if text, _ := d.get(f.Start); strings.HasPrefix(text, "ps") {
		_, text, _ = strings.Cut(text, ":")
		r.Lstart, _ = time.Parse(time.ANSIC, text)
	}
	// Some writers put the boot's time here, which the clock moves.
	if boot := d.string(f.Boot); isUUID(boot) {
		r.Owner.Boot = boot
	}
	// A time that does not parse is left out, which disproves no owner.
	if text, from := d.get(f.Written); from != nil {
		r.Written, _ = timeUnits[from.Unit](text)
	}
	for name, v := range f.Fields {
		if text := d.string(v); text != "" {
			r.Fields = append(r.Fields, Field{name, text})
		}
	}
	slices.SortFunc(r.Fields, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	r.Problem = d.problem
	if r.Problem != "" {
		r.Record = leases.Record{Problem: r.Problem, Written: r.Written}
		r.AddOwners(f.mentionedOwners(d)...)
	}
	return r, true
}

// decidable reports whether the content is whole enough to give every value that
// could spare the record. A pid from the content shows that by itself.
func (f *Format) decidable(d *document) bool {
	for _, v := range f.evidence {
		if !d.whole(v) {
			return false
		}
	}
	return true
}

func (f *Format) pid(d *document) int {
	text, from := d.get(f.PID)
	switch {
	case from == nil && f.PID.Name == "" && strings.TrimSpace(d.text) == "":
		d.fail("the record is empty")
	case f.PID.Name == "" && strings.ContainsRune(d.text, 0):
		d.fail("the record " + HasNUL)
	case strings.ContainsRune(text, utf8.RuneError) || !d.isJSON && strings.HasSuffix(d.text, "\uFFFD"):
		d.fail("the record is not valid text in the encoding of its byte order mark, or in UTF-8")
	case f.PID.JSON != "" && !d.isJSON && (from == nil && f.PID.Or == nil || strings.HasPrefix(text, "{")):
		d.fail("the record is not a complete JSON object")
	case f.PID.JSON != "" && strings.HasPrefix(text, "{"):
		d.fail("the record names no pid")
	case f.PID.Name != "" && !f.decidable(d):
		d.fail("the record is empty or not a complete JSON object")
	case f.Version != nil && !d.holds(f.Version):
		d.fail("the record's version is not " + strings.Join(f.Version.Is, " or "))
	case from == nil:
		d.fail("the record names no pid")
	}
	return d.pid(text)
}

func (d *document) pid(text string) int {
	pid, ok := parsePID(text)
	if !ok {
		d.fail("the pid is not an integer from 1 to 2147483647")
	}
	return pid
}

func (d *document) start(v *Value) leases.Fingerprint {
	if text, from := d.get(v); from != nil {
		return startUnits[from.Unit](text)
	}
	return leases.Fingerprint{}
}
