// Package formats describes other programs' records as data: which entries of a
// folder are records, what each says about its owner, and what a safe removal
// has to respect. The presets are written in the same TOML as users' formats,
// which docs/reference/config.md specifies key by key.
package formats

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"
)

// Format is one [format.NAME] table. Call [Format.Check] before any other use.
type Format struct {
	// Name is the table's name.
	Name        string `toml:"-"`
	Description string `toml:"description"`
	// Paths are the default places; see [Format.DefaultPaths].
	Paths []string `toml:"paths"`
	// PathsOn are further default places, by GOOS.
	PathsOn map[string][]string `toml:"paths_on"`
	// ProjectPaths are the default places in each project, relative to its folder.
	ProjectPaths []string `toml:"project_paths"`
	// Default puts a preset among those that are watched when none is named.
	Default bool `toml:"default"`
	// NotOn lists the systems, by GOOS, where the recorded pids mean nothing.
	NotOn []string `toml:"not_on"`

	// Kind is "directory", "file", "symlink", "row", [GitLock] or [Socket].
	Kind string `toml:"kind"`
	// Match and Exclude are patterns, as for path.Match, on an entry's name.
	Match   []string `toml:"match"`
	Exclude []string `toml:"exclude"`
	// AnyName lets a source name one file whatever it is called.
	AnyName bool `toml:"any_name"`
	// Record is the file in a directory that holds the record, if any does. For a symlink,
	// that directory is its target, and lies beside it.
	Record string `toml:"record"`
	// Contents are the patterns of the other files that a directory may hold.
	Contents []string `toml:"contents"`
	// Companions are the files and sockets that go with a record. In each, {name},
	// {stem} and {pid} stand for the record's name, that name without its extension,
	// and its owner. One with a slash is a full path, as for [Expand].
	Companions []string `toml:"companions"`
	// Table and Key locate rows in a SQLite database. Keys is a key of several columns.
	Table string   `toml:"table"`
	Key   string   `toml:"key"`
	Keys  []string `toml:"keys"`
	// Atomic says that a record is published whole and never edited.
	Atomic bool `toml:"atomic"`
	// SelfWritten says that only the owner itself writes its record.
	SelfWritten bool `toml:"self_written"`
	// OpensNonblocking says that the program opens its records with O_NONBLOCK, which
	// fails while another process has a file lease on them.
	OpensNonblocking bool `toml:"opens_nonblocking"`

	PID       *Value `toml:"pid"`
	Start     *Value `toml:"start"`
	Written   *Value `toml:"written"`
	Host      *Value `toml:"host"`
	Boot      *Value `toml:"boot"`
	Namespace *Value `toml:"namespace"`
	Machine   *Value `toml:"machine"`
	// Command is a second process that keeps the record alive.
	Command struct {
		PID   *Value `toml:"pid"`
		Start *Value `toml:"start"`
	} `toml:"command"`
	// OtherPIDs are further processes that keep the record alive.
	OtherPIDs []*Value `toml:"other_pids"`
	// NativePIDs says that on Windows the writer's pids are those of Windows,
	// and never those of Git Bash or Cygwin.
	NativePIDs bool `toml:"native_pids"`
	// Project is the owner's working folder, whose records are then served too.
	Project *Value `toml:"project"`
	// Fields are all else that may be shown, by the names to show them under.
	Fields map[string]*Value `toml:"fields"`

	// An entry is a record only where Only holds and Skip does not. It is
	// understood only where Version holds.
	Only    *Condition `toml:"only"`
	Skip    *Condition `toml:"skip"`
	Version *Condition `toml:"version"`
	// Windows holds for a record whose pid is a Windows pid, as seen from WSL.
	Windows *Condition `toml:"windows"`
	// Locked holds for a directory whose file "lock" its owner keeps under an
	// exclusive kernel lock from before it is published until it is gone.
	Locked *Condition `toml:"locked"`
	// Keep holds for a record that is only reported, unless its pid was reused.
	Keep *Condition `toml:"keep"`

	Guard *Guard `toml:"guard"`
	// Action is "remove" or "report" by default, or "never" for good.
	Action string `toml:"action"`
	// Grace delays a removal. Zero is the default: 100 ms where there is no guard
	// and a successor reuses the name, and none elsewhere.
	Grace Duration `toml:"grace"`
	// Advice is added to the report of a dead record that is left in place.
	Advice string `toml:"advice"`

	ownerless bool
}

// The kinds of record that name nobody. Their owners are learned from the kernel.
const (
	GitLock = "git-lock"
	Socket  = "socket"
)

// LearnsOwners reports whether the format's kind is [GitLock] or [Socket].
func (f *Format) LearnsOwners() bool { return f.Kind == GitLock || f.Kind == Socket }

// Ownerless returns the format of a lock that names no owner, and so is always unknown.
// kind is "file", "directory" or "symlink", and pattern matches its name. If possiblePID is not
// nil, it finds a number on a line that can show the lock to be in use, but never to be dead.
func Ownerless(kind, pattern string, possiblePID *Value) *Format {
	return &Format{Name: "ownerless", Kind: kind, Match: []string{pattern}, PID: cmp.Or(possiblePID, &Value{}), ownerless: true}
}

// Value says where in a record one value is. It has one of JSON, Column, Line,
// Name and Link, or else a Column and a JSON path into its text.
type Value struct {
	// JSON is a path of keys and indexes, joined by dots. In OtherPIDs, the step *
	// takes each element of a list.
	JSON   string `toml:"json"`
	Column string `toml:"column"`
	// Line counts from 1. Pattern, if given, picks the value out of a line, a
	// column or a JSON value.
	Line    int    `toml:"line"`
	Pattern string `toml:"pattern"`
	// Repeat, in OtherPIDs, takes every number from that line on, up to a line with a path.
	Repeat bool `toml:"repeat"`
	// Name and Link are regular expressions with one group, on the entry's name
	// and on a symlink's target.
	Name string `toml:"name"`
	Link string `toml:"link"`
	// Unit is required for Start and Written.
	Unit string `toml:"unit"`
	// On, if not empty, lists the systems, by GOOS, on which the value is read.
	On []string `toml:"on"`
	// Or is tried if the value is absent or null.
	Or *Value `toml:"or"`
}

// expression is the value's regular expression, or "".
func (v *Value) expression() string { return cmp.Or(v.Name, v.Link, v.Pattern) }

// Condition holds if the value is one of Is.
type Condition struct {
	Value
	Is []string `toml:"is"`
}

// Guard is the program's own mutex around changes to a record.
type Guard struct {
	// Kind is "mkdir" or "flock".
	Kind string `toml:"kind"`
	// Name is the guard's entry, in which {name} stands for the record's.
	Name string `toml:"name"`
	// Stale is the age at which the program breaks a mkdir guard. Zero is never.
	Stale Duration `toml:"stale"`
}

// Matches reports whether an entry of that name may be a record.
func (f *Format) Matches(name string) bool {
	return matchAny(f.Match, name) && !matchAny(f.Exclude, name)
}

// NamesFiles reports whether every file that a source's pattern matches is a record,
// whatever it is called. With AnyName, "*.lock" and "lock.*" are specific enough for
// that. "*" may mean folders, and "app.*" would take in any file with a number, such as app.port.
func (f *Format) NamesFiles(pattern string) bool {
	dot := strings.LastIndexByte(pattern, '.')
	extension := pattern[dot+1:]
	first, _, _ := strings.Cut(strings.TrimPrefix(pattern, "."), ".")
	return f.AnyName && dot >= 0 && (extension != "" && !strings.ContainsAny(extension, "*?[") || dot > 0 && (strings.EqualFold(first, "lock") || strings.EqualFold(first, "pid")))
}

func matchAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, name) })
}

// match is path.Match for a name with no slash. path.Match tries a star at each
// length in turn, which on long names costs more than reading the record.
func match(pattern, name string) bool {
	head, rest, starred := strings.Cut(pattern, "*")
	if !starred || strings.ContainsAny(pattern, `?[\`) {
		ok, _ := path.Match(pattern, name) // Check has tried the patterns
		return ok
	}
	name, ok := strings.CutPrefix(name, head)
	for ok {
		piece, more, starred := strings.Cut(rest, "*")
		if !starred {
			return strings.HasSuffix(name, piece)
		}
		_, name, ok = strings.Cut(name, piece)
		rest = more
	}
	return false
}

// Duration is a time.Duration that is written as "5s", never as a bare number.
type Duration time.Duration

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	v, err := time.ParseDuration(string(text))
	if err != nil || v < 0 {
		return expected(string(text), `a duration such as "500ms", "5s" or "24h"`)
	}
	*d = Duration(v)
	return nil
}
