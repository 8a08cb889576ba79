package formats

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leasereap/leasereap/leases/internal/regex"
)

func expected(got, want string) error { return fmt.Errorf("expected %s, got %q", want, got) }

func oneOf(got string, choices ...string) error {
	if slices.Contains(choices, got) {
		return nil
	}
	return expected(got, `one of "`+strings.Join(choices, `", "`)+`"`)
}

const wordBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

// identifier reports whether s is safe as a name in SQL and in an event.
func identifier(s string) bool { return s != "" && len(s) <= 64 && strings.Trim(s, wordBytes) == "" }

// checker keeps the first mistake, with its key.
type checker struct {
	*Format
	err error
}

func (c *checker) note(key string, err error) {
	if c.err == nil && err != nil {
		c.err = fmt.Errorf("format.%s.%s: %w", c.Name, key, err)
	}
}

func (c *checker) need(ok bool, key, want string) {
	if !ok {
		c.note(key, errors.New("expected "+want))
	}
}

// Check validates the format. An error names the key.
func (f *Format) Check() error {
	if !identifier(strings.ReplaceAll(f.Name, "-", "_")) {
		return fmt.Errorf("format: %w", expected(f.Name, "a name of letters, digits, - and _"))
	}
	c := checker{Format: f}
	c.note("kind", oneOf(f.Kind, "directory", "file", "symlink", "row", GitLock, Socket))
	c.note("action", oneOf(cmp.Or(f.Action, "remove"), "remove", "report", "never"))
	c.entries()
	c.guard()
	if f.LearnsOwners() {
		for key := range f.values {
			c.need(false, key, `none with kind = "`+f.Kind+`"`)
		}
	}
	if f.ownerless || f.LearnsOwners() {
		return c.err
	}
	c.need(f.PID != nil, "pid", `where the pid is, such as { json = "pid" } or { line = 1 }`)
	for key, v := range f.values {
		for at := key; v != nil; v, at = v.Or, at+".or" {
			c.value(at, v)
			c.unit(key, at, v)
		}
	}
	for _, condition := range f.conditions() {
		c.need(condition.given == nil || len(condition.given.Is) > 0, condition.key+".is", `a list of values, such as ["ended"]`)
	}
	c.need(len(f.Fields) <= 8, "fields", "at most 8")
	for name, v := range f.Fields {
		c.need(identifier(name) && len(name) <= 32, "fields."+name, "a name of at most 32 letters, digits and _")
		c.need(v != nil, "fields."+name, "where the value is")
	}
	return c.err
}

func (c *checker) entries() {
	row, directory := c.Kind == "row", c.Kind == "directory"
	c.need(row == (len(c.Match) == 0), "match", `a list of patterns such as ["*.lock"], except with kind = "row"`)
	for key, patterns := range map[string][]string{"match": c.Match, "exclude": c.Exclude, "contents": c.Contents} {
		for _, pattern := range patterns {
			if _, err := path.Match(pattern, ""); err != nil || !plainName(pattern) {
				c.note(key, expected(pattern, "a pattern for one name, with no slash"))
			}
		}
	}
	c.need(c.Record == "" || (directory || c.Kind == "symlink") && plainName(c.Record), "record", `a file's name, and only with kind = "directory" or "symlink"`)
	c.need(len(c.Contents) == 0 || directory, "contents", `only with kind = "directory"`)
	c.need(c.Locked == nil || directory, "locked", `only with kind = "directory"`)
	c.need(!c.AnyName || c.Kind == "file", "any_name", `only with kind = "file"`)
	const sqlName = `a plain SQL name with kind = "row", and none otherwise`
	c.need(row && identifier(c.Table) || !row && c.Table == "", "table", sqlName)
	c.need(c.Key == "" || len(c.Keys) == 0, "keys", "no key beside it")
	for _, name := range c.KeyColumns() {
		c.need(row && identifier(name) || !row && name == "", "key", sqlName)
	}
	c.need(len(c.Companions) == 0 || !row, "companions", `none with kind = "row"`)
	for _, companion := range c.Companions {
		name := path.Base(companion)
		_, err := path.Match(name, "")
		rooted := strings.HasPrefix(companion, "/") || strings.HasPrefix(companion, "~") || strings.HasPrefix(companion, "${")
		if err != nil || !plainName(name) || name != companion && !rooted || strings.ContainsAny(name, "*?[") && !strings.Contains(name, "{") {
			c.note("companions", expected(companion, `a name such as "{stem}.port", or a full path; a wildcard needs {name}, {stem} or {pid} beside it`))
		}
	}
	for _, relative := range c.ProjectPaths {
		if !filepath.IsLocal(relative) {
			c.note("project_paths", expected(relative, `a path within a project, such as "tmp/pids"`))
		}
	}
	c.systems("not_on", c.NotOn)
	c.systems("paths_on", slices.Sorted(maps.Keys(c.PathsOn)))
}

func (c *checker) systems(key string, names []string) {
	for _, name := range names {
		c.note(key, oneOf(name, "linux", "android", "darwin", "windows"))
	}
}

// KeyColumns returns Keys, or else Key alone.
func (f *Format) KeyColumns() []string {
	if len(f.Keys) > 0 {
		return f.Keys
	}
	return []string{f.Key}
}

func plainName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\\\x00")
}

func (c *checker) guard() {
	g := c.Guard
	if g == nil {
		return
	}
	c.need(c.Kind != "row", "guard", `none with kind = "row"`)
	c.note("guard.kind", oneOf(g.Kind, "mkdir", "flock"))
	c.need(plainName(g.Name), "guard.name", `a name in the same folder, such as "{name}.guard"`)
	c.need(g.Kind != "mkdir" || g.Name != "{name}", "guard.name", "a name other than the record's own")
	c.need(g.Stale == 0 || g.Kind == "mkdir" && time.Duration(g.Stale) >= 2*time.Second, "guard.stale", `at least "2s", and only with kind = "mkdir"`)
}

func (c *checker) value(key string, v *Value) {
	text := c.Kind == "file" || c.Record != ""
	given := 0
	for _, from := range []struct {
		key          string
		given, valid bool
		needs        string
	}{
		{"json", v.JSON != "" && v.Column == "", text && !strings.HasPrefix(strings.TrimPrefix(v.JSON, "$"), "."), `a path such as "owner.pid", and kind = "file" or a record file`},
		{"line", v.Line != 0, text && v.Line > 0, `a number from 1, and kind = "file" or a record file`},
		{"column", v.Column != "", c.Kind == "row" && identifier(v.Column), `a plain SQL name, and kind = "row"`},
		{"name", v.Name != "", c.Kind != "row", `a kind other than "row"`},
		{"link", v.Link != "", c.Kind == "symlink", `kind = "symlink"`},
	} {
		if from.given {
			given++
			c.need(from.valid, key+"."+from.key, from.needs)
		}
	}
	c.need(given == 1, key, "exactly one of json, line, column, name and link, or a column and a json path into it")
	c.systems(key+".on", v.On)
	c.need(v.Pattern == "" || v.Name == "" && v.Link == "", key+".pattern", "only beside json, line or column")
	c.need(!v.Repeat || v.Line != 0 && strings.HasPrefix(key, "other_pids."), key+".repeat", "only beside line, in other_pids")
	if source := v.expression(); source != "" {
		if re, err := regex.Compile(source); err != nil || re.NumSubexp() != 1 {
			c.note(key, expected(source, "a regular expression with exactly one (group)"))
		}
	}
}

func (c *checker) unit(key, at string, v *Value) {
	switch key {
	case "start", "command.start":
		c.note(at+".unit", oneKeyOf(v.Unit, startUnits))
	case "written":
		c.note(at+".unit", oneKeyOf(v.Unit, timeUnits))
	default:
		c.need(v.Unit == "", at+".unit", "only for start and written")
	}
}

func oneKeyOf[V any](got string, choices map[string]V) error {
	if _, ok := choices[got]; ok {
		return nil
	}
	return oneOf(got, slices.Sorted(maps.Keys(choices))...)
}

type keyed[T any] struct {
	key   string
	given *T // or nil
}

func (f *Format) conditions() [6]keyed[Condition] {
	return [...]keyed[Condition]{{"only", f.Only}, {"skip", f.Skip}, {"version", f.Version}, {"windows", f.Windows}, {"locked", f.Locked}, {"keep", f.Keep}}
}

// evidence yields, by its key, each Value that is given and is no mere field.
func (f *Format) evidence(yield func(key string, v *Value) bool) {
	for _, v := range [...]keyed[Value]{
		{"pid", f.PID}, {"start", f.Start}, {"written", f.Written}, {"host", f.Host}, {"boot", f.Boot}, {"namespace", f.Namespace},
		{"machine", f.Machine}, {"project", f.Project}, {"command.pid", f.Command.PID}, {"command.start", f.Command.Start},
	} {
		if v.given != nil && !yield(v.key, v.given) {
			return
		}
	}
	for i, v := range f.OtherPIDs {
		if v != nil && !yield("other_pids."+strconv.Itoa(i+1), v) {
			return
		}
	}
	for _, c := range f.conditions() {
		if c.given != nil && !yield(c.key, &c.given.Value) {
			return
		}
	}
}

// values is evidence, and then the fields.
func (f *Format) values(yield func(key string, v *Value) bool) {
	for key, v := range f.evidence {
		if !yield(key, v) {
			return
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Fields)) {
		if !yield("fields."+name, f.Fields[name]) {
			return
		}
	}
}

// Columns lists the columns that a "row" format reads, in order of name.
func (f *Format) Columns() []string {
	var columns []string
	for _, v := range f.values {
		for ; v != nil; v = v.Or {
			columns = append(columns, v.Column)
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}
