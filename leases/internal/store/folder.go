package store

import (
	"bytes"
	"iter"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// Folder is a Store whose records are a directory's entries.
type Folder struct {
	// Dir is the open folder, and Path its path without links.
	Dir  *dirfd.Dir
	Path string
	// Formats are tried in turn. They agree on Kind, Record and selfContained.
	Formats []*formats.Format
	// Only, if not empty, is a pattern that narrows the folder. If Named is set,
	// what it matches need not match the formats' patterns.
	Only  string
	Named bool
	// Literal makes Only a name, and no pattern.
	Literal bool
	// AnyContents lets Delete delete whatever a directory holds.
	AnyContents bool
	// NoLease is set if the program of any source for this folder has OpensNonblocking.
	NoLease bool
	// Judge, if not nil, is asked about a record that cannot be put back.
	Judge func(Entry) leases.Verdict

	polled       LastPoll
	listings     map[string]listing // by folder, for companions
	gitLocksHere *bool              // nil until it is asked for in this pass
	sidecarSeen  bool               // before a takeover
}

var unprivileged = os.Geteuid() != 0

// reserving is the access with which a file is checked for its removal.
func (f *Folder) reserving() dirfd.Access {
	if f.NoLease {
		return dirfd.ReserveWithoutLease
	}
	return dirfd.Reserve
}

// FolderOf returns the folder whose entries are a store's records, or nil for a table.
func FolderOf(s Store) *Folder {
	if f, ok := s.(interface{ folder() *Folder }); ok {
		return f.folder()
	}
	return nil
}

func (f *Folder) folder() *Folder { return f }

// Attach implements Store.
func (f *Folder) Attach(dir *dirfd.Dir) { f.Dir = dir }

// EndPass implements Store. A folder keeps nothing open between calls.
func (f *Folder) EndPass() { f.listings, f.gitLocksHere = nil, nil }

// Locate implements Store.
func (*Folder) Locate(name string) (file, row string) { return name, "" }

// Matches reports whether an entry of that name may be a record.
func (f *Folder) Matches(name string) bool {
	return slices.ContainsFunc(f.Formats, func(format *formats.Format) bool { return f.matches(format, name) })
}

func (f *Folder) matches(format *formats.Format, name string) bool {
	switch {
	case name == "" || strings.HasPrefix(name, Prefix) || strings.Contains(name, "/"):
		return false
	case f.Only != "" && name != f.Only:
		if ok, _ := path.Match(f.Only, name); !ok || f.Literal {
			return false
		}
	}
	return f.Named || name == f.Only || format.Matches(name)
}

// List implements Store.
func (f *Folder) List() iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		entries := 0
		for name, err := range f.Dir.Names() {
			t, tombstone := ParseTombstone(name)
			if record, _, ok := parseMarker(name); ok {
				t.Name, tombstone = record, true
			}
			if !tombstone {
				entries++
				if entries > MaxEntries {
					err = ErrTooMany
				}
			}
			wanted := f.Matches(name) || tombstone && (t.Name == "" || f.Matches(t.Name))
			if (wanted || err != nil) && !yield(Listed{name, tombstone}, err) || err != nil {
				return
			}
		}
	}
}

// Notice implements Store. A write to a tombstone is that of a program which
// looked the record up just before our rename.
func (f *Folder) Notice(name string, written bool) Change {
	switch {
	case f.Matches(name):
		return OneRecord
	case !strings.HasPrefix(name, Prefix):
		return Nothing
	case strings.Contains(name, "."+string(leases.TakenOver)+"."):
		return NewTombstone
	case written:
		return OneTombstone
	default:
		return Nothing
	}
}

// Poll implements Store. The folder's mtime tells whether a name has come or gone,
// so an idle poll costs nothing for the files that are no records.
func (f *Folder) Poll() Change {
	info, err := f.Dir.Info()
	if f.polled.Changed(info) || err != nil || f.Dir.Remote() {
		return Everything
	}
	return KnownRecords
}

// Read implements Store.
func (f *Folder) Read(name string) (Entry, error) {
	if !f.Matches(name) {
		return Entry{}, ErrAbsent
	}
	s, err := f.look(name, dirfd.Read)
	if err != nil {
		return Entry{}, err
	}
	e, err := f.decode(name, &s)
	if format := f.Formats[0]; err != nil && format.Record != "" && !format.Atomic {
		err = ErrSkipped
	}
	return e, err
}

func (f *Folder) decode(name string, s *snapshot) (Entry, error) {
	e, content := Entry{Name: name, Unread: s.unread || s.err != nil, ReadError: s.err != nil}, s.content
	if e.ReadError {
		content = []byte{} // there is some, which may be any format's
	}
	// The first format that understands it has it, or else the last that might.
	for _, format := range f.Formats {
		if e.Format != nil && e.Problem == "" || !f.matches(format, name) {
			continue
		}
		if reading, ok := format.Decode(name, content); ok {
			e.Reading, e.Format = reading, format
		}
	}
	if e.Format == nil {
		return Entry{}, ErrAbsent
	}
	if s.problem != "" {
		named := slices.Collect(e.Owners()) // by its name, if not by its content
		e.Reading = formats.Reading{}
		e.Problem = s.problem
		e.AddOwners(named...)
	}
	e.Blank = e.Problem != "" && !e.Ownerless && s.problem == "" && s.file.Kind == dirfd.Regular && len(bytes.TrimLeft(s.content, "\x00")) == 0
	e.Written = later(e.Written, s.written())
	e.Mine, e.Sum = s.file.Mine && unprivileged, s.sum(name)
	e.UID = s.uid()
	return e, nil
}
