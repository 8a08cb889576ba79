package records

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/internal/recognise"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/wording"
)

// NoRecordError is an fs.ErrNotExist that says what is at the path.
type NoRecordError struct {
	Path  string
	Found wording.NonRecord
}

// Missing reports whether nothing has the path.
func (e NoRecordError) Missing() bool { return e.Found == wording.Missing }

func (e NoRecordError) Error() string { return wording.NoRecord(e.Path, e.Found) }

// Is makes it an fs.ErrNotExist.
func (NoRecordError) Is(target error) bool { return target == fs.ErrNotExist }

func (q Query) noRecord() error {
	e := NoRecordError{q.Path, wording.OtherFile}
	text := recognise.TextOfLock(q.Path)
	switch info, err := os.Lstat(q.Path); {
	case errors.Is(err, fs.ErrPermission):
		return err
	case err != nil:
		e.Found = wording.Missing
	case info.IsDir() && holdsRecords(q.Path):
		e.Found = wording.FolderOfRecords
	case info.IsDir():
		e.Found = wording.OtherFolder
	case strings.ContainsRune(text, 0):
		e.Found = wording.Undecodable
	case strings.HasPrefix(text, "{") && !json.Valid([]byte(text)):
		e.Found = wording.BrokenJSON
	case text != "":
		e.Found = wording.NoPID
	}
	return e
}

// holdsRecords reports whether scan would find a record among a folder's own entries.
func holdsRecords(folder string) bool {
	entries, _ := os.ReadDir(folder)
	recogniser := recognise.New(nil)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		path := filepath.Join(folder, entry.Name())
		_, ok := recogniser.Entry(path, entry.Type())
		return ok || entry.IsDir() && hasOwnerFile(path)
	})
}

// NeverRemoved says why no source may remove the entry at an absolute path, whatever
// its verdict. It returns "" if neither its name nor its neighbours forbid that.
func NeverRemoved(path string) string {
	return store.NeverRemoved(filepath.Join(source.Resolve(filepath.Dir(path)), filepath.Base(path)))
}
