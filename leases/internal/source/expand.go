package source

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// Branch is a source's path with its first wildcards filled in. Path has none
// left, and Pattern is the next one, for Path's entries. Each match is a further
// branch, so a change to one folder of a glob needs no look at the others.
type Branch struct {
	Source        *Source
	Path, Pattern string
	rest          []string // what follows Pattern
	role          gitRole  // or 0 while the source's own path goes on
}

// Root is the branch that all the source's others grow from.
func (s *Source) Root() Branch {
	if s.OneRecord {
		return Branch{Source: s, Path: s.Path}
	}
	start := cmp.Or(s.project, filepath.VolumeName(s.Path))
	names := strings.FieldsFunc(s.Path[len(start):], func(r rune) bool { return r == filepath.Separator })
	return s.branch(filepath.Clean(start+string(filepath.Separator)), names)
}

func (s *Source) branch(path string, names []string) Branch {
	for i, name := range names {
		if hasWildcard(name) {
			return Branch{Source: s, Path: path, Pattern: name, rest: names[i+1:]}
		}
		path = filepath.Join(path, name)
	}
	if s.Formats[0].Kind == formats.GitLock {
		return Branch{Source: s, role: named}.gitChild(path)
	}
	return Branch{Source: s, Path: path}
}

// MatchesHoldRecords reports whether each folder that Pattern matches is itself a folder of records.
func (b Branch) MatchesHoldRecords() bool {
	return b.Pattern != "" && len(b.rest) == 0 && b.role == 0 && !b.Source.inDatabase() && b.Source.Formats[0].Kind != formats.GitLock
}

// MayConcern reports whether an entry of such a folder may be a record or a tombstone.
func (s *Source) MayConcern(name string) bool {
	return strings.HasPrefix(name, store.Prefix) || slices.ContainsFunc(s.Formats, func(f *formats.Format) bool { return f.Matches(name) })
}

// Child is the branch for one match of Pattern.
func (b Branch) Child(name string) Branch {
	if b.role != 0 {
		return b.gitChild(filepath.Join(b.Path, name))
	}
	return b.Source.branch(filepath.Join(b.Path, name), b.rest)
}

// Matches reports whether name is the pattern itself, brackets and all, or a match.
func (b Branch) Matches(name string) bool {
	if b.role != 0 {
		return b.mayLeadToGit(name)
	}
	ok, _ := filepath.Match(b.Pattern, name)
	return ok || name == b.Pattern
}

// HasChild looks at one entry. The caller has checked its name with Matches. One that we
// may not look at counts, so that it is tried again.
func (b Branch) HasChild(name string) bool {
	info, err := os.Lstat(filepath.Join(b.Path, name))
	if b.role != 0 {
		return err == nil && b.leadsToGit(name, info.Mode().Type())
	}
	if err != nil {
		return !Missing(err) && name != b.Pattern
	}
	return b.leadsOn(info.Mode().Type()) && (name == b.Pattern || !exists(filepath.Join(b.Path, b.Pattern)))
}

func (b Branch) leadsOn(kind fs.FileMode) bool {
	return kind == fs.ModeDir || kind&(fs.ModeSymlink|fs.ModeIrregular) != 0 || len(b.rest) == 0 && b.Source.inDatabase()
}

// Children lists the matches. An entry whose name is the pattern itself is the only
// one, and a folder that we may not list has none.
func (b Branch) Children() (names []string) {
	if b.Pattern == "" {
		return nil
	}
	if b.HasChild(b.Pattern) {
		return []string{b.Pattern}
	}
	entries, _ := os.ReadDir(b.Path)
	for _, entry := range entries {
		if b.Matches(entry.Name()) && (b.role == 0 && b.leadsOn(entry.Type()) || b.role != 0 && b.leadsToGit(entry.Name(), entry.Type())) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Location returns where the branch itself has records, if anywhere. A path that
// we may not look at counts, so that opening it says what is wrong.
func (b Branch) Location() (Location, bool) {
	if b.role != 0 {
		return b.gitLocation()
	}
	s, base := b.Source, filepath.Base(b.Source.Path)
	namesRecords := s.namesRecords()
	if b.Pattern != "" {
		return Location{s, b.Path, b.Pattern}, len(b.rest) == 0 && namesRecords && isFolder(b.Path)
	}
	switch info, err := os.Stat(b.Path); {
	case s.inDatabase():
		path := b.Path
		if link, err := os.Lstat(path); err == nil && link.Mode().Type() == fs.ModeSymlink {
			path = Resolve(path) // its WAL lies beside the target
		}
		return Location{s, filepath.Dir(path), filepath.Base(path)}, !Missing(err)
	case err == nil && info.IsDir() && !s.OneRecord:
		return Location{s, b.Path, ""}, true
	case hasWildcard(base) && !s.OneRecord:
		return Location{}, false
	case namesRecords: // such a record comes and goes, so its location is its folder
		return Location{s, filepath.Dir(b.Path), base}, isFolder(filepath.Dir(b.Path))
	default:
		return Location{s, b.Path, ""}, !Missing(err)
	}
}

// namesRecords reports whether the end of the source's path may be records, not their folder.
func (s *Source) namesRecords() bool {
	f := s.Formats[0]
	return s.OneRecord || !s.inDatabase() && f.Kind != "directory" && f.Kind != formats.GitLock && (f.Matches(filepath.Base(s.Path)) || f.AnyName)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Locations returns those of the branch and of all below it.
func (b Branch) Locations() (all []Location) {
	if l, ok := b.Location(); ok {
		all = append(all, l)
	}
	for _, name := range b.Children() {
		all = append(all, b.Child(name).Locations()...)
	}
	return all
}

// LocationsOf returns the locations, at or below the branch, in which the record at path
// would lie. It lists a glob's folder only if the path itself spells none of the matches.
func (b Branch) LocationsOf(path string) (found []Location) {
	if l, ok := b.Location(); ok {
		if _, has := l.NameOf(path); has {
			found = append(found, l)
		}
	}
	if b.Pattern == "" {
		return found
	}
	if rest, below := strings.CutPrefix(path, b.Path+string(filepath.Separator)); below {
		if name, _, _ := strings.Cut(rest, string(filepath.Separator)); b.Matches(name) && b.HasChild(name) {
			if inner := b.Child(name).LocationsOf(path); len(inner) > 0 {
				return append(found, inner...)
			}
		}
	}
	for _, name := range b.Children() {
		found = append(found, b.Child(name).LocationsOf(path)...)
	}
	return found
}
