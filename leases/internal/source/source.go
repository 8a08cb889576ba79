// Package source says where a source's records are, and presents all the sources
// of one folder as one.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/delivery"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// Source is a Spec that has been checked. Its Path is absolute, unless it is one for
// projects: see In.
type Source struct {
	Spec
	Formats []*formats.Format // they agree on Kind and Record
	hook    *delivery.Hook    // or nil
	project string            // the start of Path, in which a wildcard stands for itself
}

// Label is the lease.source of an event on a record of format f, or on a folder
// if f is nil.
func (s *Source) Label(f *formats.Format) string {
	return cmp.Or(s.Name, cmp.Or(f, s.Formats[len(s.Formats)-1]).Name)
}

func (s *Source) removes(f *formats.Format) bool {
	return cmp.Or(s.Action, f.Action, "remove") == "remove"
}

// Recovers reports whether the source writes the events of tombstones that it finds.
func (s *Source) Recovers() bool { return s.removes(s.Formats[0]) }

// restartGrace lets a program that restarts at once replace its record before we act.
const restartGrace = 100 * time.Millisecond

func (s *Source) grace(f *formats.Format) time.Duration {
	switch {
	case s.Grace != nil:
		return *s.Grace
	case f.Grace == 0 && store.Unguarded(f) && s.removes(f):
		return restartGrace
	default:
		return time.Duration(f.Grace).Truncate(time.Microsecond) // the config gives 1 ns for "0s"
	}
}

func (s *Source) inDatabase() bool { return s.Formats[0].Kind == "row" }

// Location is a folder in which a source has records now.
type Location struct {
	Source *Source
	// Dir is spelled as in the source, links and all.
	Dir string
	// Only is a database, a name or a pattern, or "" for the whole folder.
	Only string
}

func (l Location) String() string { return filepath.Join(l.Dir, l.Only) }

// Key is the same for all the locations that one worker has to serve together.
type Key struct {
	// Path is the folder's path without links.
	Path  string
	id    dirfd.ID
	table string // the database, the table and its key, or ""
}

// Device identifies the folder's filesystem.
func (k Key) Device() uint64 { return k.id.Device }

// ErrClosed is an optional source's folder that we may not read. It counts as missing.
var ErrClosed = fmt.Errorf("we may not read it: %w", fs.ErrNotExist)

// Identify opens the location's folder for a moment.
func (l Location) Identify() (Key, error) {
	dir, err := dirfd.Open(l.Dir)
	if l.Source.Optional && errors.Is(err, fs.ErrPermission) {
		return Key{}, ErrClosed
	} else if err != nil {
		return Key{}, err
	}
	defer dir.Close()
	info, err := dir.Info()
	key := Key{Path: Resolve(l.Dir), id: info.ID}
	if f := l.Source.Formats[0]; l.Source.inDatabase() {
		key.table = l.Only + "/" + f.Table + "/" + strings.Join(f.KeyColumns(), ",")
	}
	return key, err
}

// NameOf returns the name that the record at path would have in the location. The
// path of a row is DATABASE#KEY.
func (l Location) NameOf(path string) (name string, ok bool) {
	if l.Source.inDatabase() {
		for i, r := range path {
			if r == '#' && Resolve(path[:i]) == Resolve(l.String()) {
				return path[i+1:], i+1 < len(path)
			}
		}
		return "", false
	}
	path = l.Source.recordAt(path)
	dir := filepath.Dir(path)
	return filepath.Base(path), dir == l.Dir || Resolve(dir) == Resolve(l.Dir)
}

// recordAt lets the file in a directory record stand for the directory.
func (s *Source) recordAt(path string) string {
	if record := s.Formats[0].Record; record != "" && filepath.Base(path) == record {
		return filepath.Dir(path)
	}
	return path
}

// Spells reports whether the source's own path, with no link followed, leads to the record.
func (s *Source) Spells(path string) bool {
	path = s.recordAt(path)
	if s.inDatabase() {
		path, _, _ = strings.Cut(path, "#")
	}
	return slices.ContainsFunc([]string{path, filepath.Dir(path)}, func(place string) bool {
		matches, _ := filepath.Match(s.Path, place)
		return matches || place == s.Path
	})
}

func (s *Source) mayHave(path string) bool {
	if s.inDatabase() {
		return strings.Contains(path, "#")
	}
	if s.Formats[0].Kind == formats.Socket {
		info, err := os.Lstat(path)
		return err == nil && info.Mode().Type() == fs.ModeSocket
	}
	name, last := filepath.Base(s.recordAt(path)), filepath.Base(s.Path)
	named, _ := filepath.Match(last, name)
	return (named || name == last) && s.namesRecords() || slices.ContainsFunc(s.Formats, func(f *formats.Format) bool { return f.Matches(name) })
}

// Resolve gives the path without links, or as it is if that fails.
func Resolve(path string) string {
	if resolved, err := dirfd.Resolve(path); err == nil {
		return resolved
	}
	return path
}

// Missing reports whether an error says that a path leads nowhere.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func hasWildcard(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
