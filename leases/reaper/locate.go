package reaper

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// spot is where a source's records are now: a folder, or some of its entries.
type spot struct {
	source *source
	dir    string
	only   string // a name or a pattern, or "" for the whole folder
}

// anchor is an entry whose coming or going could change a source's spots.
type anchor struct{ dir, pattern string }

// locate finds the source's spots, and what to watch to hear of changes to them.
func (s *source) locate() (spots []spot, anchors []anchor) {
	f := s.formats[0]
	parent, base := filepath.Dir(s.Path), filepath.Base(s.Path)
	single := f.Kind == "row" || f.Kind != "directory" && (f.Matches(base) || f.AnyName)
	for _, path := range glob(s.Path, &anchors) {
		info, err := os.Stat(path)
		if target, linkErr := os.Readlink(path); linkErr == nil && !single {
			// A folder behind a link comes and goes in another parent.
			if !filepath.IsAbs(target) {
				target = filepath.Join(resolve(filepath.Dir(path)), target)
			}
			glob(filepath.Clean(target), &anchors)
		}
		switch {
		case f.Kind == "row":
			if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSymlink {
				path = resolve(path) // its WAL lies beside the target
			}
			if !missing(err) {
				spots = append(spots, spot{s, filepath.Dir(path), filepath.Base(path)})
			}
		case err == nil && info.IsDir():
			spots = append(spots, spot{s, path, ""})
		case !single && !wild(base) && !missing(err):
			spots = append(spots, spot{s, path, ""}) // opening it will say what is wrong
		}
	}
	// A record that is named comes and goes, so its spot is its folder.
	if single && f.Kind != "row" && (wild(base) || len(spots) == 0) {
		for _, dir := range glob(parent, &anchors) {
			if info, err := os.Stat(dir); err == nil && info.IsDir() {
				spots = append(spots, spot{s, dir, base})
			}
		}
	}
	return spots, anchors
}

// glob is filepath.Glob that also notes each entry that its answer hangs on. A
// path that we may not look at counts as a match, so that somebody hears of it.
func glob(pattern string, anchors *[]anchor) (matches []string) {
	dir, base := filepath.Dir(pattern), filepath.Base(pattern)
	if dir == pattern {
		return []string{pattern}
	}
	parents := []string{dir}
	if _, err := os.Stat(dir); missing(err) || err != nil && wild(dir) {
		parents = glob(dir, anchors)
	}
	for _, parent := range parents {
		if info, err := os.Stat(parent); missing(err) || err == nil && !info.IsDir() {
			continue
		}
		*anchors = append(*anchors, anchor{parent, base})
		if _, err := os.Lstat(filepath.Join(parent, base)); err == nil || !missing(err) && !wild(base) {
			matches = append(matches, filepath.Join(parent, base))
			continue
		}
		if !wild(base) {
			continue
		}
		entries, _ := os.ReadDir(parent) // one that we may not list has no matches
		for _, entry := range entries {
			if named(base, entry.Name()) {
				matches = append(matches, filepath.Join(parent, entry.Name()))
			}
		}
	}
	return matches
}

func wild(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// named reports whether name is the pattern itself, brackets and all, or a match.
func named(pattern, name string) bool {
	ok, _ := filepath.Match(pattern, name)
	return ok || pattern == name
}

func lexists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// resolve gives the path without links, under which events will name it.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
