package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// snapshot is one look at an entry, with nothing parsed.
type snapshot struct {
	// file is what holds the record: entry itself, unless that is a directory
	// with a record file in it. If that is selfContained, entry stays empty.
	entry, file dirfd.Info
	content     []byte
	problem     string
	unread      bool  // there may be content that we did not read
	err         error // the cause of the problem, if it is one that may pass
	// opened is the record's file. It is still open if it is dirfd.Reserved.
	opened dirfd.File
}

// release lets others open the record's file again.
func (s *snapshot) release() {
	if s.opened.Sharing == dirfd.Reserved {
		s.opened.Close()
		s.opened = dirfd.File{}
	}
}

func (s *snapshot) written() time.Time { return later(s.entry.ModTime, s.file.ModTime) }

func (s *snapshot) uid() string {
	info := s.file
	if info.ID == (dirfd.ID{}) {
		info = s.entry
	}
	if info.ID == (dirfd.ID{}) || runtime.GOOS == "windows" {
		return ""
	}
	return strconv.FormatUint(uint64(info.UID), 10)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (s *snapshot) sum(name string) Sum {
	data := make([]byte, 0, 1024)
	for _, n := range [...]uint64{
		s.entry.ID.Inode, uint64(s.entry.ModTime.UnixNano()),
		s.file.ID.Inode, uint64(s.file.ModTime.UnixNano()), uint64(s.file.Size),
	} {
		data = binary.LittleEndian.AppendUint64(data, n)
	}
	return SumOf(append(append(append(data, name...), 0), s.content...))
}

// look reads the entry at a name, which may be a tombstone's. Its only error is
// ErrAbsent. After dirfd.Reserve, release the result.
func (f *Folder) look(name string, access dirfd.Access) (s snapshot, err error) {
	format := f.Formats[0]
	switch format.Kind {
	case "directory":
		err = s.readDirectory(f.Dir, name, format, access)
	case "symlink":
		err = s.readLink(f.Dir, name, format.Record)
	case formats.GitLock:
		err = s.describeLock(f.Dir, name, access)
	case formats.Socket:
		err = s.describeSocket(f, name, access)
	default:
		err = s.readFile(f.Dir, name, access)
		s.entry = s.file
	}
	if errors.Is(err, dirfd.ErrKind) {
		s.entry, err = f.Dir.Stat(name)
		if err == nil {
			// A plain entry of another kind is something else of the program's.
			if s.entry.Kind == dirfd.Regular || s.entry.Kind == dirfd.Directory {
				return s, ErrAbsent
			}
			s.problem, s.unread = fmt.Sprintf("it is %v, not a %s", s.entry.Kind, format.Kind), true
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return s, ErrAbsent
	}
	if err != nil {
		s.problem, s.err = err.Error(), err
		// For its age. One that went while we read it is not unreadable.
		s.entry, err = f.Dir.Stat(name)
		if errors.Is(err, fs.ErrNotExist) {
			return s, ErrAbsent
		}
	}
	return s, nil
}

// selfContained reports whether a directory's own inode and mtime add nothing to
// its record file: that is never edited, and says who wrote it and when.
func selfContained(f *formats.Format) bool {
	return f.Atomic && f.Record != "" && f.Written != nil && f.PID.Name == "" && f.PID.Or == nil
}

func (s *snapshot) readDirectory(parent *dirfd.Dir, name string, format *formats.Format, access dirfd.Access) error {
	record := format.Record
	if selfContained(format) { // one call opens it
		if file, err := parent.OpenIn(name, record, access); err == nil {
			return s.read(file)
		}
	}
	dir, err := parent.Sub(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	if record != "" {
		err = s.readFile(dir, record, access)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		s.problem = "it has no " + record
	case errors.Is(err, dirfd.ErrKind):
		s.file, _ = dir.Stat(record)
		s.problem, s.unread = fmt.Sprintf("its %s is %v, not a regular file", record, s.file.Kind), true
	case err != nil:
		return err
	case selfContained(format): // it has turned up since
		return nil
	}
	s.entry, err = dir.Info()
	if record == "" {
		s.file.Mine = s.entry.Mine
	}
	return err
}

func (s *snapshot) readFile(parent *dirfd.Dir, name string, access dirfd.Access) error {
	file, err := parent.Open(name, access)
	if err != nil {
		return err
	}
	return s.read(file)
}

func (s *snapshot) read(file dirfd.File) (err error) {
	s.file, s.opened = file.Info, file
	if file.Sharing != dirfd.Reserved {
		defer file.Close()
	}
	if file.Size > maxRecord {
		s.problem, s.unread = fmt.Sprintf("the record has %d bytes, over the limit of 4 MiB", file.Size), true
		return nil
	}
	s.content, err = file.Content()
	if err == nil && int64(len(s.content)) != file.Size {
		s.problem = "the record changed while it was being read"
	}
	return err
}

// readLink takes the content from the link's target. With a record, that is a directory beside the link which has this file.
func (s *snapshot) readLink(parent *dirfd.Dir, name, record string) (err error) {
	s.entry, err = parent.Stat(name)
	if err != nil {
		return err
	}
	if s.entry.Kind != dirfd.Symlink {
		return dirfd.ErrKind
	}
	target, err := parent.Readlink(name)
	s.file, s.content = s.entry, []byte(target)
	if err != nil || record == "" {
		return err
	}
	file, err := parent.OpenIn(filepath.Base(target), record, dirfd.Read)
	if err != nil {
		s.problem = "it leads to no directory beside it that has " + record
		return nil
	}
	return s.read(file)
}

// describeLock reads nothing, and opens the file only to find out who else has.
func (s *snapshot) describeLock(parent *dirfd.Dir, name string, access dirfd.Access) (err error) {
	s.file, err = parent.Stat(name)
	if err == nil && s.file.Kind != dirfd.Regular {
		return fs.ErrNotExist
	}
	if err == nil && access != dirfd.Read {
		s.opened, err = parent.Open(name, access)
		if err == nil && s.opened.Sharing != dirfd.Reserved {
			s.opened.Close()
		}
		s.file = s.opened.Info
	}
	s.entry = s.file
	return err
}

func (s *snapshot) describeSocket(f *Folder, name string, access dirfd.Access) (err error) {
	s.file, err = f.Dir.Stat(name)
	if err == nil && !s.file.Socket {
		return fs.ErrNotExist
	}
	if err == nil && access != dirfd.Read && f.Dir.ProbeSocket(f.Path, name) != dirfd.Unbound {
		s.opened.Sharing = dirfd.InUse
	}
	s.entry = s.file
	return err
}

// ReadFile reads a file as a record is read. One that is over the limit has no content.
func ReadFile(parent *dirfd.Dir, name string) ([]byte, error) {
	var s snapshot
	err := s.readFile(parent, name, dirfd.Read)
	return s.content, err
}
