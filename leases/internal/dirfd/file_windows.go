package dirfd

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// File is a regular file, open for reading. Close it soon: until then Windows
// lets its program delete or rename it, but not rename the directory it is in.
type File struct {
	Info
	Sharing Sharing
	h       windows.Handle
}

// Open opens a regular file in d. Anything else is ErrKind.
func (d *Dir) Open(name string, access Access) (File, error) {
	var f File
	var err error
	if access == Reserve || access == ReserveWithoutLease { // deleting stays shared, for our own rename
		f.Sharing = Reserved
		f.h, f.Info, err = d.expect(name, windows.FILE_READ_DATA, windows.FILE_SHARE_DELETE, Regular)
		if errors.Is(err, ErrInUse) {
			f.Sharing = InUse
		}
	}
	if f.Sharing != Reserved {
		f.h, f.Info, err = d.expect(name, windows.FILE_READ_DATA, shareAll, Regular)
	}
	if err != nil {
		return File{}, fail("open", name, err)
	}
	return f, nil
}

// OpenIn opens a regular file in a directory in d.
func (d *Dir) OpenIn(sub, name string, access Access) (File, error) {
	return d.openInSteps(sub, name, access)
}

// Close closes f.
func (f File) Close() { closeHandle(f.h) }

// Content reads the file in one call. It asks for a byte more than Size, so
// that a file which has grown since Open does not pass for its first part.
func (f File) Content() ([]byte, error) {
	buf := make([]byte, f.Size+1)
	var n uint32
	err := windows.ReadFile(f.h, buf, &n, &windows.Overlapped{})
	if errors.Is(err, windows.ERROR_HANDLE_EOF) {
		err = nil
	}
	return buf[:n], os.NewSyscallError("read", translate(err))
}

// ChangeTime is when the file's content or its metadata last changed.
func (f File) ChangeTime() (time.Time, error) {
	var basic struct { // FILE_BASIC_INFO
		_, _, _, changed windows.Filetime
		_                uint64
	}
	err := windows.GetFileInformationByHandleEx(f.h, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic)))
	return time.Unix(0, basic.changed.Nanoseconds()), os.NewSyscallError("GetFileInformationByHandleEx", err)
}

// Awaited is always false: on Windows, an open of a Reserved file fails at once.
func (File) Awaited() bool { return false }

// RangeLocked reports whether anyone holds a lock on any part of the file. It
// takes the lock for an instant.
func (f File) RangeLocked() bool {
	err := lock(f.h, tryExclusive)
	if err == nil {
		unlock(f.h)
	}
	return errors.Is(err, ErrLocked)
}

const tryExclusive = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY

// lock covers every offset, since programs differ in the range that they lock.
func lock(h windows.Handle, flags uint32) error {
	err := windows.LockFileEx(h, flags, 0, math.MaxUint32, math.MaxUint32, &windows.Overlapped{})
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return os.NewSyscallError("LockFileEx", err)
}

// unlock is due before a close, which may take its time to drop the lock.
func unlock(h windows.Handle) {
	_ = windows.UnlockFileEx(h, 0, math.MaxUint32, math.MaxUint32, &windows.Overlapped{})
}

// Guard takes an exclusive lock on a file or directory in d, or fails with
// ErrLocked. One that does not exist has no holder.
func (d *Dir) Guard(name string, _ Access, _ bool) (release func(), err error) {
	h, info, err := d.existing(name, windows.FILE_READ_DATA, shareAll)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return func() {}, nil
	case errors.Is(err, ErrInUse): // opening with no sharing is a way to lock
		return nil, fail("lock", name, ErrLocked)
	case err != nil:
		return nil, fail("open", name, err)
	case info.Kind == Directory:
		closeHandle(h)
		return d.guardDirectory(name)
	case info.Kind == Regular:
		err = lock(h, tryExclusive)
	default:
		err = ErrKind
	}
	if err != nil {
		closeHandle(h)
		return nil, fail("lock", name, err)
	}
	return func() {
		unlock(h)
		closeHandle(h)
	}, nil
}

// guardDirectory holds an unshared file beside the directory, which Windows
// cannot lock and which has to stay free to move. The kernel deletes the file
// when we release it or die.
func (d *Dir) guardDirectory(name string) (release func(), err error) {
	const prefix, suffix = ".leasereap-", ".guard"
	// Names that agree this far share a guard, which costs only a wait.
	stem := strings.ToValidUTF8(name[:min(len(name), 255-len(prefix+suffix))], "")
	h, err := d.entry(prefix+stem+suffix, request{
		windows.FILE_READ_DATA | windows.DELETE, 0, windows.FILE_OPEN_IF,
		windows.FILE_NON_DIRECTORY_FILE | windows.FILE_DELETE_ON_CLOSE,
	})
	if errors.Is(err, ErrInUse) {
		err = ErrLocked
	}
	if err != nil {
		return nil, fail("lock", name, err)
	}
	return func() { closeHandle(h) }, nil
}

// OpenNoFollow opens a file or a folder for reading.
func OpenNoFollow(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|windows.O_FILE_FLAG_OPEN_REPARSE_POINT, 0)
}
