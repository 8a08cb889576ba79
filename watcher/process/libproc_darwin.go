package process

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io/fs"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// This file calls libproc. The numbers and layouts are those of xnu's bsd/sys/proc_info.h.

type libraryCalls struct {
	pidInfo   func(pid, flavor int32, argument uint64, buffer unsafe.Pointer, size int32) int32
	pidFDInfo func(pid, fd, flavor int32, buffer unsafe.Pointer, size int32) int32
	pidPath   func(pid int32, buffer unsafe.Pointer, size uint32) int32
	hostUUID  func(id *[16]byte, wait *unix.Timespec) int32
}

var library = sync.OnceValue(func() (calls libraryCalls) {
	system, err := purego.Dlopen("/usr/lib/libSystem.B.dylib", purego.RTLD_LAZY)
	if err != nil {
		panic(err) // every Go program is linked to it
	}
	purego.RegisterLibFunc(&calls.pidInfo, system, "proc_pidinfo")
	purego.RegisterLibFunc(&calls.pidFDInfo, system, "proc_pidfdinfo")
	purego.RegisterLibFunc(&calls.pidPath, system, "proc_pidpath")
	purego.RegisterLibFunc(&calls.hostUUID, system, "gethostuuid")
	return calls
})

// descriptor is a proc_fdinfo.
type descriptor struct {
	number int32
	kind   uint32
}

// Kinds of descriptor.
const (
	fileKind   = 1
	socketKind = 2
	pipeKind   = 6
)

// descriptorsOf returns none for another user's process, unless we are root.
func descriptorsOf(pid int) []descriptor {
	const listFDs, size = 1, int32(unsafe.Sizeof(descriptor{}))
	room := library().pidInfo(int32(pid), listFDs, 0, nil, 0)
	if room < size {
		return nil
	}
	list := make([]descriptor, room/size)
	return list[:max(library().pidInfo(int32(pid), listFDs, 0, unsafe.Pointer(&list[0]), room/size*size), 0)/size]
}

// vnode is a vnode_info_path.
type vnode struct {
	device int32
	mode   uint16
	_      uint16
	inode  uint64
	_      [136]byte
	path   [1024]byte
}

// openFile is a vnode_fdinfowithpath.
type openFile struct {
	flags, status uint32
	_             [16]byte
	vnode
}

// Bits of an openFile's flags, and of its status.
const (
	readAndWrite = 0x3    // FREAD | FWRITE
	wasLocked    = 0x4000 // FWASLOCKED, which stays after an unlock
	closesOnExec = 0x2    // PROC_FP_CLEXEC
)

func (f *openFile) id() FileID { return FileID{uint64(f.device), f.inode} }

// openSocket is a socket_fdinfo.
type openSocket struct {
	_        [256]byte
	protocol int32 // soi_kind, which says what details has
	_        uint32
	details  [528]byte
}

// Protocols of an openSocket.
const (
	tcpProtocol  = 2
	unixProtocol = 3
)

// listensOn returns the port of a tcp_sockinfo, or 0.
func (s *openSocket) listensOn() int {
	const portAt, stateAt, listening = 4, 80, 1
	if s.protocol != tcpProtocol || binary.NativeEndian.Uint32(s.details[stateAt:]) != listening {
		return 0
	}
	return int(binary.BigEndian.Uint16(s.details[portAt:]))
}

// boundTo returns the path of an un_sockinfo, or "".
func (s *openSocket) boundTo() string {
	const addressAt, pathAt = 16, 18
	if s.protocol != unixProtocol {
		return ""
	}
	return unix.ByteSliceToString(s.details[pathAt:max(addressAt+int(s.details[addressAt]), pathAt)])
}

// The kernel refuses a buffer that is too small.
var (
	_ [1200]byte = [unsafe.Sizeof(openFile{})]byte{}
	_ [792]byte  = [unsafe.Sizeof(openSocket{})]byte{}
)

func (f *openFile) read(pid int, d descriptor) bool {
	const vnodePathInfo = 2
	return d.kind == fileKind && library().pidFDInfo(int32(pid), d.number, vnodePathInfo, unsafe.Pointer(f), int32(unsafe.Sizeof(*f))) > 0
}

func (s *openSocket) read(pid int, d descriptor) bool {
	const socketInfo = 3
	return d.kind == socketKind && library().pidFDInfo(int32(pid), d.number, socketInfo, unsafe.Pointer(s), int32(unsafe.Sizeof(*s))) > 0
}

// Cwd returns a process's working directory.
func Cwd(pid int) (string, error) {
	const vnodePathInfo = 9
	var folders struct{ working, _ vnode }
	if library().pidInfo(int32(pid), vnodePathInfo, 0, unsafe.Pointer(&folders), int32(unsafe.Sizeof(folders))) <= 0 {
		return "", fs.ErrPermission
	}
	return unix.ByteSliceToString(folders.working.path[:]), nil
}

// Program returns the path of a process's executable, or "".
func Program(pid int) string {
	var path [4096]byte
	return string(path[:max(library().pidPath(int32(pid), unsafe.Pointer(&path), uint32(len(path))), 0)])
}

// hardwareID tells one Mac from another, and outlasts a change of its name. It is "" in a sandbox that hides it.
var hardwareID = sync.OnceValue(func() string {
	var id [16]byte
	if library().hostUUID(&id, &unix.Timespec{Sec: 1}) != 0 {
		return ""
	}
	sum := sha256.Sum256(id[:]) // a lease may be read by others, who have no need of the id itself
	return hex.EncodeToString(sum[:16])
})
