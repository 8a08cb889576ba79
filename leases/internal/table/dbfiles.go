package table

// This file examines an SQLite database's files without SQLite. Their layout is
// in https://sqlite.org/fileformat.html.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// What SQLite adds to a database's name for the files beside it.
const (
	walSuffix     = "-wal"
	sharedSuffix  = "-shm"
	journalSuffix = "-journal"
)

// databaseFiles is a database's main file and those beside it.
type databaseFiles struct {
	dir        *dirfd.Dir
	name, path string
	id         dirfd.ID // of the main file
}

// files checks that the database is our user's, and that it and the files beside it are
// regular files. It sets the id even when it returns an error.
func (t *Table) files() (databaseFiles, error) {
	main, err := t.Dir.Stat(t.File)
	f := databaseFiles{t.Dir, t.File, t.Path, main.ID}
	switch {
	case err != nil:
		return f, err
	case main.Kind != dirfd.Regular:
		return f, fmt.Errorf("it is %v, not a database", main.Kind)
	case !main.Mine: // SQLite would make files beside it that its user cannot write
		return f, fmt.Errorf("the database belongs to another user; run as that user: %w", fs.ErrPermission)
	}
	for _, suffix := range []string{walSuffix, sharedSuffix, journalSuffix} {
		if err := f.checkRegular(suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return f, err
		}
	}
	return f, nil
}

// checkRegular must be called before an open, since opening a FIFO wakes its writer and
// opening a device may reset it.
func (f databaseFiles) checkRegular(suffix string) error {
	info, err := f.dir.Stat(f.name + suffix)
	if err == nil && info.Kind != dirfd.Regular {
		return fmt.Errorf("%s is %v, not a regular file", f.name+suffix, info.Kind)
	}
	return err
}

func (f databaseFiles) open(suffix string, mode int) (*os.File, error) {
	if err := f.checkRegular(suffix); err != nil {
		return nil, err
	}
	// A Root opens files so that Windows still lets the program delete them.
	root, err := os.OpenRoot(filepath.Dir(f.path))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// O_NONBLOCK, in case a FIFO has replaced the file since the check.
	return root.OpenFile(f.name+suffix, mode|syscall.O_NONBLOCK, 0)
}

// openIfExists returns nil if there is no such file.
func (f databaseFiles) openIfExists(suffix string) (*os.File, error) {
	file, err := f.open(suffix, os.O_RDONLY)
	// Windows denies access to a file that is being deleted.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) && !f.exists(suffix) {
		return nil, nil
	}
	return file, err
}

func (f databaseFiles) exists(suffix string) bool {
	_, err := f.dir.Stat(f.name + suffix)
	return err == nil
}

// readStart reads the start of a file into p. If the file is short or missing, the rest
// of p is unchanged.
func (f databaseFiles) readStart(suffix string, p []byte) error {
	file, err := f.openIfExists(suffix)
	if file == nil {
		return err
	}
	defer file.Close()
	_, err = file.ReadAt(p, 0)
	return ignoreEOF(err)
}

// fileVersion is comparable, and differs after a write to the file.
type fileVersion struct {
	id             dirfd.ID
	size, modified int64
	// changeCounter reveals a commit that the modification time is too coarse to show. It
	// works only with a rollback journal.
	changeCounter [4]byte
}

func (f databaseFiles) mainVersion(main *os.File) fileVersion {
	info, _ := f.dir.Stat(f.name) // After an error, the id differs from f.id.
	v := fileVersion{id: info.ID, size: info.Size, modified: info.ModTime.UnixNano()}
	_, _ = main.ReadAt(v.changeCounter[:], changeCounterOffset) // a short file leaves zeros
	return v
}

// checkJournal fails if the main file may hold half a transaction. The journal's first
// byte is non-zero from before the main file is first written until the commit.
func (f databaseFiles) checkJournal() error {
	var first [1]byte
	err := f.readStart(journalSuffix, first[:])
	if first[0] != 0 {
		return errHotJournal
	}
	return err
}

// sharedHeader reads the header of the -shm file. If it cannot, it returns zeros, which
// match no WAL.
func (f databaseFiles) sharedHeader() (h sharedHeader) {
	if f.readStart(sharedSuffix, h[:]) != nil {
		return sharedHeader{}
	}
	return h
}

// walAbandoned reports whether there is a WAL that no connection has open. Each
// connection that uses the WAL holds a lock on the -shm file.
func (f databaseFiles) walAbandoned() bool {
	if !f.exists(walSuffix) {
		return false
	}
	shared, err := f.dir.Open(f.name+sharedSuffix, dirfd.Read)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer shared.Close()
	return !shared.RangeLocked()
}
