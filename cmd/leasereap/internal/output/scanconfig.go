package output

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/records"
)

// configTables returns the config's tables that would watch the findings which no source
// covers, or "". The text is safe to show on a terminal.
func configTables(findings []records.Finding) string {
	type source struct{ format, place string }
	var firsts []records.Finding
	index := map[source]int{}
	for _, f := range findings {
		if f.Guess == nil || f.Guess.Place == "" {
			continue
		}
		key := source{f.Guess.Format.Name, f.Guess.Place}
		if i, seen := index[key]; seen {
			firsts[i].NeverRemoved = cmp.Or(firsts[i].NeverRemoved, f.NeverRemoved)
		} else {
			index[key], firsts = len(firsts), append(firsts, f)
		}
	}
	var tables []string
	declared := map[string]bool{}
	for _, f := range firsts {
		if name := f.Guess.Format.Name; f.Guess.MadeUp && !declared[name] {
			declared[name] = true
			tables = append(tables, "[format."+name+"]\n"+formatKeys(f.Guess.Format))
		}
		tables = append(tables, sourceTable(f))
	}
	return strings.Join(tables, "\n")
}

// RememberedTables returns the config's tables that remove exactly one record.
func RememberedTables(r records.Remembered, sharedPIDSpace bool) string {
	tables := fmt.Sprintf("[[source]]\nformat = %s\npath = %s\none_record = true\naction = \"remove\"\n", quote(r.Format.Name), quote(r.Path))
	if sharedPIDSpace {
		tables += "pid_space = \"shared\"\n"
	}
	if r.MadeUp {
		return "[format." + r.Format.Name + "]\n" + formatKeys(r.Format) + "\n" + tables
	}
	return tables
}

func sourceTable(f records.Finding) string {
	comment := `a guess; write "remove" once you know that a dead pid makes it stale`
	if f.NeverRemoved != "" {
		comment = "never removed, as " + events.Escape(f.NeverRemoved)
	} else if cmp.Or(f.Guess.Format.Action, "remove") != "remove" {
		comment = "this format only reports"
	}
	table := fmt.Sprintf("[[source]]\nformat = %s\npath = %s\naction = \"report\" # %s\n", quote(f.Guess.Format.Name), quote(f.Guess.Place), comment)
	if f.Facts.PIDSpace == leases.SharedPIDSpace {
		table += "pid_space = \"shared\"\n"
	}
	return table
}

// formatKeys writes those keys of a format that a guess can have.
func formatKeys(f *formats.Format) string {
	keys := "kind = " + quote(f.Kind) + "\nmatch = " + list(f.Match) + "\n"
	if f.Record != "" {
		keys += "record = " + quote(f.Record) + "\n"
	}
	if len(f.Contents) > 0 {
		keys += "contents = " + list(f.Contents) + "\n"
	}
	keys += "pid = " + value(f.PID) + "\n"
	if f.Host != nil {
		keys += "host = " + value(f.Host) + "\n"
	}
	return keys
}

func value(v *formats.Value) string {
	switch {
	case v.JSON != "":
		return "{ json = " + quote(v.JSON) + " }"
	case v.Name != "":
		return "{ name = " + quote(v.Name) + " }"
	case v.Link != "":
		return "{ link = " + quote(v.Link) + " }"
	case v.Pattern != "":
		return fmt.Sprintf("{ line = %d, pattern = %s }", v.Line, quote(v.Pattern))
	default:
		return fmt.Sprintf("{ line = %d }", v.Line)
	}
}

func list(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// quote writes a TOML string. The TOML library's would let through C1 controls and
// direction overrides, which a terminal obeys.
func quote(text string) string {
	if strings.Contains(text, `\`) && !strings.ContainsFunc(text, func(r rune) bool { return r == '\'' || !strconv.IsPrint(r) }) {
		return "'" + text + "'"
	}
	quoted := []byte{'"'}
	for _, r := range text {
		if r == '"' || r == '\\' || !strconv.IsPrint(r) {
			quoted = fmt.Appendf(quoted, `\U%08X`, r)
		} else {
			quoted = append(quoted, string(r)...)
		}
	}
	return string(quoted) + `"`
}
