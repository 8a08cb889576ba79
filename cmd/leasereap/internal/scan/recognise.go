package scan

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/gitdir"
	"github.com/leasereap/leasereap/leases/formats"
)

// Recognition is how Scan would read one entry that no source covers.
type Recognition struct {
	// Path is the record.
	Path string
	// Format is nil for a lock that names no owner.
	Format *formats.Format
	// MadeUp is set if Format is none of the known ones.
	MadeUp bool
	// NamedAsLock is set if its name has a word such as lock or pid.
	NamedAsLock bool
	// OnlyNumbers is set if neither its name nor its content says that the number in it is a pid.
	OnlyNumbers bool
	// Ownerless, if not nil, is the format for the entry as a lock that names no owner. If
	// there is a Format too, that can only show the owner alive: it may be another machine's.
	Ownerless *formats.Format
}

// Recognise reads the entry at an absolute path, which may also be the file that names a
// lock directory's owner. It returns false if that does not look like a record.
func Recognise(path string, known []*formats.Format) (r Recognition, ok bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return r, false
	}
	found, ok := shapeOf(filepath.Dir(path), fs.ModeDir)
	if ok && found.record == filepath.Base(path) {
		r.Path = filepath.Dir(path)
	} else if r.Path, found, ok = recordAt(path, info.Mode()); !ok {
		return r, false
	}
	r.NamedAsLock = hintOf(filepath.Base(r.Path)) >= lockWordHint
	r.OnlyNumbers = !found.isJSON && !namesPID(filepath.Base(r.Path))
	// Any other file in a directory may be somebody's data, and its program may lock it with flock.
	restrict := func(f *formats.Format) {
		if f.Kind == "directory" {
			f.Contents, f.Guard = lockFiles, &formats.Guard{Kind: "flock", Name: "{name}"}
		}
	}
	if !found.ownerless() {
		g := newGuesser(known, false).guess(r.Path, found)
		if r.Format, r.MadeUp = g.Format, g.Declare; !r.MadeUp {
			return r, true
		}
		if restrict(r.Format); !mayHoldASecret(r.Format, filepath.Base(r.Path), found) {
			return r, true
		}
		r.Format.Host = nil
	}
	r.Ownerless = formats.Ownerless(found.kind, quoteGlob(filepath.Base(r.Path)))
	restrict(r.Ownerless)
	if gitdir.IsLock(r.Path) { // with core.lockfilePid
		r.Ownerless.Name, r.Ownerless.Companions = "git", []string{"{stem}~pid.lock"}
	}
	return r, true
}
