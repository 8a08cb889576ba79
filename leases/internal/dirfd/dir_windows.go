package dirfd

import (
	"encoding/binary"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/windows"
)

// Dir is an open directory.
type Dir struct {
	h     windows.Handle
	inode atomic.Uint64 // 0 until Inode is called
}

var listing = request{windows.FILE_LIST_DIRECTORY, shareAll, windows.FILE_OPEN, windows.FILE_DIRECTORY_FILE}

// Open opens a directory by a path, in which links are followed.
func Open(path string) (*Dir, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, fail("open", path, err)
	}
	h, err := listing.open(0, nativePath(absolute))
	if err != nil {
		return nil, fail("open", path, err)
	}
	return &Dir{h: h}, nil
}

// nativePath spells an absolute path for the kernel. CreateFile would do that,
// but it reports a directory that is being deleted as "access denied".
func nativePath(path string) string {
	switch {
	case strings.HasPrefix(path, `\\?\`), strings.HasPrefix(path, `\\.\`), strings.HasPrefix(path, `\??\`):
		return `\??\` + path[4:]
	case strings.HasPrefix(path, `\\`):
		return `\??\UNC` + path[1:]
	}
	return `\??\` + path
}

// Sub opens a directory in d.
func (d *Dir) Sub(name string) (*Dir, error) {
	h, _, err := d.expect(name, windows.FILE_LIST_DIRECTORY, shareAll, Directory)
	if err != nil {
		return nil, fail("open", name, err)
	}
	return &Dir{h: h}, nil
}

// Close closes d.
func (d *Dir) Close() { closeHandle(d.h) }

// Names yields the names in d, and then an error if the listing was cut short.
func (d *Dir) Names() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		h, err := listing.open(d.h, "") // d again, with a position of its own
		if err != nil {
			yield("", os.NewSyscallError("readdir", err))
			return
		}
		yieldNames(os.NewFile(uintptr(h), "."), yield)
	}
}

// Info describes d itself.
func (d *Dir) Info() (Info, error) { return describe(d.h) }

// Stat describes an entry.
func (d *Dir) Stat(name string) (Info, error) {
	h, info, err := d.existing(name, 0, shareAll)
	if err == nil {
		closeHandle(h)
	}
	return info, fail("stat", name, err)
}

// Readlink returns the target of a symlink or junction.
func (d *Dir) Readlink(name string) (string, error) {
	h, _, err := d.expect(name, 0, shareAll, Symlink)
	if err != nil {
		return "", fail("readlink", name, err)
	}
	defer closeHandle(h)
	buf := make([]byte, windows.MAXIMUM_REPARSE_DATA_BUFFER_SIZE)
	var size uint32
	if err := windows.DeviceIoControl(h, windows.FSCTL_GET_REPARSE_POINT, nil, 0, &buf[0], uint32(len(buf)), &size, nil); err != nil {
		return "", fail("readlink", name, err)
	}
	target, err := linkTarget(buf)
	return target, fail("readlink", name, err)
}

// linkTarget finds the substitute name in a REPARSE_DATA_BUFFER.
func linkTarget(buf []byte) (string, error) {
	le := binary.LittleEndian
	start, length := int(le.Uint16(buf[8:])), int(le.Uint16(buf[10:]))
	switch le.Uint32(buf) {
	case windows.IO_REPARSE_TAG_SYMLINK:
		start += 20
	case windows.IO_REPARSE_TAG_MOUNT_POINT:
		start += 16
	default:
		return "", ErrKind
	}
	target := make([]uint16, length/2)
	if _, err := binary.Decode(buf[min(start, len(buf)):], le, target); err != nil {
		return "", windows.ERROR_INVALID_REPARSE_DATA
	}
	return windows.UTF16ToString(target), nil
}

// MayStayOpen is true, as Windows has no low limit on handles.
func (*Dir) MayStayOpen() bool { return true }
