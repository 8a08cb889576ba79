package recognise

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/formats"
)

// Many formats can read a *.lock or *.pid file. This file finds the one of the program
// that wrote it, by these signs, the weakest first.
const (
	noSign    = iota
	startSign // it has a start where the format expects one
	nameSign  // it has a name, or a mark in its content, that only that program uses
	placeSign // it lies where the program keeps its records
)

// ownFormat returns nil if nothing tells the record's program. oneFile is set if the
// format has the record's own name as a place, and so is not for all of its folder.
func (r *Recogniser) ownFormat(path string, s shape) (own *formats.Format, sign int, oneFile bool) {
	name, best := filepath.Base(path), []int{noSign, 0}
	for _, f := range r.known {
		if f.Name == "pidfile" || !f.Matches(name) || !reads(f, name, s) {
			continue
		}
		reading, _ := f.Decode(name, s.content)
		named := slices.ContainsFunc(r.placesOf(f), func(place string) bool { return filepath.Base(place) == name })
		fit := []int{noSign, valuesFound(reading)}
		switch {
		case r.isInPlace(f, path):
			fit[0] = placeSign
		case named && isDistinctive(name), identifies(f, name, s):
			fit[0] = nameSign
		case reading.Owner.Start.OS != "":
			fit[0] = startSign
		default:
			continue
		}
		if slices.Compare(fit, best) > 0 {
			own, oneFile, best = f, named, fit
		}
	}
	return own, best[0], oneFile
}

func valuesFound(r formats.Reading) int {
	count := len(r.Fields)
	for _, found := range []bool{r.Owner.Start.OS != "", r.Owner.Host != "", r.Owner.Boot != "", r.Owner.Namespace != "", !r.Written.IsZero(), r.Project != ""} {
		if found {
			count++
		}
	}
	return count
}

func (r *Recogniser) placesOf(f *formats.Format) []string {
	if _, ok := r.places[f]; !ok {
		r.places[f], _ = f.DefaultPaths()
	}
	return r.places[f]
}

// isInPlace reports whether the record is in one of the format's default places, or in
// the same place of another home folder or project.
func (r *Recogniser) isInPlace(f *formats.Format, path string) bool {
	home, _ := os.UserHomeDir()
	return slices.ContainsFunc(slices.Concat(r.placesOf(f), f.ProjectPaths), func(place string) bool {
		if home != "" && home != filepath.Dir(home) {
			place = strings.TrimPrefix(place, home+string(filepath.Separator))
		}
		return endsIn(path, place) || endsIn(filepath.Dir(path), place)
	})
}

// endsIn reports whether the last names of path match a pattern. An absolute one has to match them all.
func endsIn(path, pattern string) bool {
	pattern = filepath.FromSlash(pattern)
	names := strings.Split(path, string(filepath.Separator))
	names = names[max(len(names)-1-strings.Count(pattern, string(filepath.Separator)), 0):]
	tail := strings.Join(names, string(filepath.Separator))
	matches, _ := filepath.Match(pattern, tail)
	return matches || tail == pattern
}

// identifies reports whether a record that the format reads can only be its program's.
func identifies(f *formats.Format, name string, s shape) bool {
	return s.kind == "symlink" || f.Only != nil && s.isJSON || slices.ContainsFunc(f.Match, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name)
		return matches && isDistinctive(pattern)
	})
}

// isOwnName reports whether an entry's name and place alone tell that it is a record of the format.
func (r *Recogniser) isOwnName(f *formats.Format, path string) bool {
	name := filepath.Base(path)
	return f.Matches(name) && (r.isInPlace(f, path) || identifies(f, name, shape{}))
}
