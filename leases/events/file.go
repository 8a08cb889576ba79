package events

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/leasereap/leasereap/leases/system"
)

// LogFile is a Sink that appends JSON lines to a file and rotates it by rename,
// as log shippers expect: PATH.1 is the newest of the older files.
type LogFile struct {
	path    string
	maxSize int64
	keep    int
	access  *FileAccess // or nil

	mu    sync.Mutex
	file  *os.File
	info  fs.FileInfo
	size  int64 // expected after our last write
	lines lineWriter
}

// OpenFile opens path for appending, and makes it with mode 0600 if need be. It
// is rotated once it has maxSize bytes, and keep older files are kept. A link, a
// FIFO or a device is never rotated.
func OpenFile(path string, maxSize int64, keep int) (*LogFile, error) {
	return OpenSharedFile(path, maxSize, keep, nil)
}

// OpenSharedFile is OpenFile for a file that others read. If access is not nil, it is
// applied to the file now, and to each new file after a rotation.
func OpenSharedFile(path string, maxSize int64, keep int, access *FileAccess) (*LogFile, error) {
	if maxSize < maxLine || keep < 1 {
		return nil, fmt.Errorf("an event file needs a size of at least %d bytes, and at least one older file", maxLine)
	}
	f := &LogFile{path: path, maxSize: maxSize, keep: keep, access: access}
	// These errors may be temporary, so Write tries again: a FIFO with no reader, a full
	// disk or quota.
	if err := f.open(); err != nil && !errors.Is(err, syscall.ENXIO) && !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
		return nil, err
	}
	return f, nil
}

func (f *LogFile) open() error {
	_, missing := os.Lstat(f.path)
	if f.access != nil {
		if err := f.access.create(f.path); err != nil {
			return err
		}
	}
	if err := system.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	if missing != nil {
		system.HandOver(f.path)
	}
	f.info, err = file.Stat()
	if err == nil && f.access != nil {
		err = f.access.applyAt(f.path, file, f.info)
	}
	if err != nil {
		file.Close()
		return err
	}
	f.file, f.lines, f.size = file, lineWriter{w: file}, 0
	return nil
}

// endsMidLine reports whether the file ends within a line, as after a writer's crash.
func (f *LogFile) endsMidLine(size int64) bool {
	if size == 0 {
		return false
	}
	file, err := os.Open(f.path)
	if err != nil {
		return true // an extra empty line is better than a corrupted event
	}
	defer file.Close()
	var last [1]byte
	_, _ = file.ReadAt(last[:], size-1)
	return last[0] != '\n'
}

// Write implements Sink.
func (f *LogFile) Write(e Event) error {
	line, err := e.line()
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	size, err := f.reopenIfMoved()
	if err == nil && size > 0 && size+int64(len(line)) >= f.maxSize && f.info.Mode().IsRegular() {
		f.rotate()
		size, err = f.reopenIfMoved()
	}
	if err != nil {
		return err
	}
	if f.info.Mode().IsRegular() && size != f.size {
		f.lines.endsMidLine = f.endsMidLine(size)
	}
	f.size = size + int64(len(line))
	return f.lines.write(line)
}

// reopenIfMoved makes sure that the open file is the one at the path, and returns
// its size. So we never keep writing to a file that was deleted or rotated.
func (f *LogFile) reopenIfMoved() (size int64, err error) {
	if now, err := os.Stat(f.path); f.file != nil && err == nil && os.SameFile(now, f.info) {
		return now.Size(), nil
	}
	f.close()
	if err := f.open(); err != nil {
		return 0, err
	}
	return f.info.Size(), nil
}

// rotate stops at the first failure. The file then keeps growing, and no event is
// lost.
func (f *LogFile) rotate() {
	done, ok := lockForRotation(f.file)
	f.file = nil
	defer done()
	if now, err := os.Lstat(f.path); !ok || err != nil || !os.SameFile(now, f.info) {
		return
	}
	name := func(n int) string { return fmt.Sprint(f.path, ".", n) }
	// Shift only as far as the first missing number, so that retrying a rotation that failed
	// half way does not drop one more old file each time.
	last := 1
	for ; last < f.keep; last++ {
		if _, err := os.Lstat(name(last)); errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	for n := last; n > 1; n-- {
		if os.Rename(name(n-1), name(n)) != nil {
			return
		}
	}
	_ = os.Rename(f.path, name(1))
}

// Reopen opens the path again, after another program has rotated the file.
func (f *LogFile) Reopen() error {
	if !f.mu.TryLock() { // a write is under way, perhaps stalled; the next one reopens the path anyway
		return nil
	}
	defer f.mu.Unlock()
	f.close()
	return f.open()
}

// Close closes the file, unless a write to it is stalled.
func (f *LogFile) Close() error {
	if f.mu.TryLock() {
		defer f.mu.Unlock()
		f.close()
	}
	return nil
}

func (f *LogFile) close() {
	if f.file != nil {
		f.file.Close() // any write error was already returned
		f.file = nil
	}
}
