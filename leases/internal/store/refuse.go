package store

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/git"
)

// refusal is one pattern of a rule.
type refusal struct {
	*rule
	pattern  []string // split at its slashes
	literals []string // the text between its wildcards and slashes
}

// matches takes a path in lower case, with slashes.
func (r *refusal) matches(path string) bool {
	// This runs for every record, and rules most out far faster than path.Match.
	for _, literal := range r.literals {
		if !strings.Contains(path, literal) {
			return false
		}
	}
	return endsWith(strings.Split(path, "/"), r.pattern)
}

var refusals = sync.OnceValue(func() (all struct{ byPath, byNeighbours []refusal }) {
	for i := range rules {
		for _, pattern := range rules[i].paths {
			literals := strings.FieldsFunc(pattern, func(r rune) bool { return r == '*' || r == '?' || r == '/' })
			if r := (refusal{&rules[i], strings.Split(pattern, "/"), literals}); r.beside == nil {
				all.byPath = append(all.byPath, r)
			} else {
				all.byNeighbours = append(all.byNeighbours, r)
			}
		}
	}
	return all
})

// RefusedPath says why nothing at path may be removed, or "". It goes by the path alone.
func RefusedPath(path string) string { return firstRefusal(refusals().byPath, path, nil) }

// refusedBeside is RefusedPath for the rules that depend on what else dir holds.
func refusedBeside(dir *dirfd.Dir, path string) string {
	return firstRefusal(refusals().byNeighbours, path, dir)
}

func firstRefusal(rules []refusal, path string, dir *dirfd.Dir) string {
	path = strings.ToLower(filepath.ToSlash(path))
	mayExist := func(name string) bool {
		_, err := dir.Stat(name)
		return !errors.Is(err, fs.ErrNotExist)
	}
	for i := range rules {
		if r := &rules[i]; r.matches(path) && (r.beside == nil || slices.ContainsFunc(r.beside, mayExist)) {
			return r.reason
		}
	}
	return ""
}

// Refusal implements Store.
func (f *Folder) Refusal(e Entry) string {
	switch why := RefusedPath(f.Path + "/" + e.Name); {
	case why != "":
		return why
	case e.Format.Record != "":
		return RefusedPath(e.Format.Record)
	case e.Format.Kind == "file" && git.HasLockName(e.Name) && f.isGits():
		return GitsLock
	default:
		return ""
	}
}

// isGits finds a bare repository, which no path gives away. It looks once in each pass.
func (f *Folder) isGits() bool {
	if f.gitLocksHere == nil {
		f.gitLocksHere = new(git.LocksIn(f.Path))
	}
	return *f.gitLocksHere
}

// refuseForNeighbours returns ErrRefused for what lies beside an entry or inside
// it. That can change at any time, so it is asked just before a removal.
func (f *Folder) refuseForNeighbours(e Entry) error {
	at := f.Path + "/" + e.Name
	why := refusedBeside(f.Dir, at)
	// What is published whole holds nothing else, so the fast path need not look.
	if why == "" && e.Format.Kind == "directory" && (!e.Format.Atomic || f.AnyContents) {
		why = refusedBelow(f.Dir, at, 0)
	}
	if why == "" {
		return nil
	}
	return reworded{ErrRefused, why}
}

// endsWith reports whether the last of a path's names match the pattern.
func endsWith(names, pattern []string) bool {
	if len(pattern) == 0 {
		return true
	}
	rest, last := pattern[:len(pattern)-1], pattern[len(pattern)-1]
	if last == "**" {
		for end := len(names); end >= 0; end-- {
			if endsWith(names[:end], rest) {
				return true
			}
		}
		return false
	}
	if len(names) == 0 {
		return false
	}
	matched, _ := path.Match(last, names[len(names)-1]) // a test checks the patterns
	return matched && endsWith(names[:len(names)-1], rest)
}

func refusedBelow(parent *dirfd.Dir, at string, depth int) string {
	dir, err := parent.Sub(path.Base(at))
	if err != nil {
		return "" // no directory, or one that Delete cannot enter either
	}
	defer dir.Close()
	for name, err := range dir.Names() {
		if err != nil {
			return "it cannot be listed: " + err.Error()
		}
		if why := cmp.Or(RefusedPath(at+"/"+name), refusedBeside(dir, at+"/"+name)); why != "" {
			return "it holds " + name + ", and " + why
		}
		if depth < maxDepth {
			if why := refusedBelow(dir, at+"/"+name, depth+1); why != "" {
				return why
			}
		}
	}
	return ""
}
