package dirfd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// shareAll keeps our handles out of the way of a program's writes and deletes.
const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE

// errDeleting is an entry that has been deleted, but keeps its name until its
// last handle is closed.
var errDeleting = fmt.Errorf("it is being deleted: %w", fs.ErrNotExist)

// request holds the arguments of NtCreateFile that vary.
type request struct{ access, share, disposition, options uint32 }

func (r request) open(root windows.Handle, name string) (windows.Handle, error) {
	object, err := windows.NewNTUnicodeString(name)
	if err != nil {
		return 0, err
	}
	attributes := windows.OBJECT_ATTRIBUTES{RootDirectory: root, ObjectName: object, Attributes: windows.OBJ_CASE_INSENSITIVE}
	attributes.Length = uint32(unsafe.Sizeof(attributes))
	var h windows.Handle
	err = windows.NtCreateFile(&h, r.access|windows.SYNCHRONIZE|windows.FILE_READ_ATTRIBUTES, &attributes, &windows.IO_STATUS_BLOCK{},
		nil, windows.FILE_ATTRIBUTE_NORMAL, r.share, r.disposition, r.options|windows.FILE_SYNCHRONOUS_IO_NONALERT, 0, 0)
	if errors.Is(err, windows.STATUS_DELETE_PENDING) && r.disposition == windows.FILE_OPEN {
		return 0, errDeleting
	}
	return h, translate(err)
}

// entry opens an entry of d, and never what a link there leads to.
func (d *Dir) entry(name string, r request) (windows.Handle, error) {
	if err := checkName(name); err != nil {
		return 0, err
	}
	r.options |= windows.FILE_OPEN_REPARSE_POINT
	return r.open(d.h, name)
}

// checkName refuses what would name d itself, a path or a data stream.
func checkName(name string) error {
	if name == "" || strings.ContainsAny(name, `\/:`) {
		return windows.ERROR_INVALID_NAME
	}
	return nil
}

// existing opens and describes an entry of any kind.
func (d *Dir) existing(name string, access, share uint32) (h windows.Handle, info Info, err error) {
	err = briefly(func() (err error) {
		h, err = d.entry(name, request{access, share, windows.FILE_OPEN, 0})
		return err
	})
	if err != nil {
		return 0, Info{}, err
	}
	info, err = describe(h)
	if err != nil {
		closeHandle(h)
	}
	return h, info, err
}

// expect is existing for an entry that has to be of one kind.
func (d *Dir) expect(name string, access, share uint32, kind Kind) (windows.Handle, Info, error) {
	h, info, err := d.existing(name, access, share)
	if err == nil && info.Kind != kind {
		closeHandle(h)
		err = ErrKind
	}
	return h, info, err
}

func closeHandle(h windows.Handle) { _ = windows.CloseHandle(h) }

// briefly outwaits a handle that is open for an instant, as a virus scanner's
// is. Longer waits are for the caller, who has other records to serve.
func briefly(try func() error) error {
	const patience = 2 * time.Millisecond
	for start := time.Now(); ; time.Sleep(patience / 4) {
		if err := try(); !errors.Is(err, ErrInUse) || time.Since(start) >= patience {
			return err
		}
	}
}

// translate gives a failure the meaning that callers know from Unix.
func translate(err error) error {
	status, ok := errors.AsType[windows.NTStatus](err)
	switch {
	case status == windows.STATUS_DELETE_PENDING: // the name is about to be free
		return ErrInUse
	case status == windows.STATUS_NOT_A_DIRECTORY, status == windows.STATUS_FILE_IS_A_DIRECTORY:
		return ErrKind
	case ok:
		err = status.Errno()
	}
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrInUse
	}
	return err
}

func describe(h windows.Handle) (Info, error) {
	var data windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(h, &data); err != nil {
		return Info{}, os.NewSyscallError("GetFileInformationByHandle", err)
	}
	var reparse struct{ attributes, tag uint32 }
	if data.FileAttributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0 {
		err := windows.GetFileInformationByHandleEx(h, windows.FileAttributeTagInfo, (*byte)(unsafe.Pointer(&reparse)), uint32(unsafe.Sizeof(reparse)))
		if err != nil {
			return Info{}, os.NewSyscallError("GetFileInformationByHandleEx", err)
		}
	}
	info := Info{
		ID:      ID{Device: uint64(data.VolumeSerialNumber), Inode: uint64(data.FileIndexHigh)<<32 | uint64(data.FileIndexLow)},
		Size:    int64(data.FileSizeHigh)<<32 | int64(data.FileSizeLow),
		ModTime: time.Unix(0, data.LastWriteTime.Nanoseconds()), Mine: true, Private: true,
	}
	const nameSurrogate = 0x20000000 // symlinks, junctions and mounted volumes
	switch {
	case reparse.tag&nameSurrogate != 0:
		info.Kind = Symlink
	case data.FileAttributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0:
		info.Kind = Directory
	case reparse.tag == 0: // any other is a socket, or has its content elsewhere
		info.Kind = Regular
	}
	return info, nil
}

func setInformation[T any](h windows.Handle, class uint32, value *T) error {
	return windows.NtSetInformationFile(h, &windows.IO_STATUS_BLOCK{}, (*byte)(unsafe.Pointer(value)), uint32(unsafe.Sizeof(*value)), class)
}

var queryVolume = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtQueryVolumeInformationFile")

// Remote reports whether d is on a network or cross-OS filesystem, where other
// machines may write and their writes raise no event.
func (d *Dir) Remote() bool {
	const deviceInformation, remoteDevice = 4, 0x10
	var device struct{ kind, characteristics uint32 }
	var result windows.IO_STATUS_BLOCK
	status, _, _ := queryVolume.Call(uintptr(d.h), uintptr(unsafe.Pointer(&result)), uintptr(unsafe.Pointer(&device)), unsafe.Sizeof(device), deviceInformation)
	return uint32(status) != 0 || device.characteristics&remoteDevice != 0
}

// OnOverlay is asked only in a Linux container.
func (*Dir) OnOverlay() bool { return false }

// OnRootMount is asked only in a Linux container.
func (*Dir) OnRootMount() bool { return false }
