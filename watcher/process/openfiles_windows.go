package process

import (
	"time"

	"golang.org/x/sys/windows"

	"encoding/binary"
	"os"
	"slices"
	"unsafe"
)

// OpenFiles asks Windows about each file or port in turn.
type OpenFiles struct{}

// ReadOpenFiles has nothing to read in advance.
func ReadOpenFiles() *OpenFiles { return &OpenFiles{} }

// Users returns those who have the file at path open. Windows does not tell which of them lock
// it. If all are orphans, they count as doing so, since nothing else can be in the way.
func (*OpenFiles) Users(path string, _ FileID) (users []FileUser) {
	pids := slices.DeleteFunc(usersOf(path), func(pid int) bool { return pid == os.Getpid() })
	onlyOrphans := !slices.ContainsFunc(pids, func(pid int) bool { return !IsAbandoned(Inspect(pid)) })
	for _, pid := range pids {
		users = append(users, FileUser{PID: pid, Locks: onlyOrphans})
	}
	return users
}

// usersOf opens the file only for its attributes, which no sharing mode can object to.
func usersOf(path string) (pids []int) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil
	}
	h, err := windows.CreateFile(name, windows.FILE_READ_ATTRIBUTES, windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE|windows.FILE_SHARE_DELETE,
		nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS|windows.FILE_FLAG_OPEN_REPARSE_POINT, 0)
	if err != nil {
		return nil
	}
	defer windows.CloseHandle(h) //nolint:errcheck // the handle is ours
	const fileProcessIDsUsingFileInformation = 47
	var list struct {
		count uint32
		pids  [1024]uintptr
	}
	if windows.NtQueryInformationFile(h, &windows.IO_STATUS_BLOCK{}, (*byte)(unsafe.Pointer(&list)), uint32(unsafe.Sizeof(list)), fileProcessIDsUsingFileInformation) != nil {
		return nil
	}
	for _, pid := range list.pids[:min(int(list.count), len(list.pids))] {
		pids = append(pids, int(pid))
	}
	return pids
}

// BoundTo finds nobody, as we know no Unix sockets here.
func (*OpenFiles) BoundTo(string) []int { return nil }

var getExtendedTCPTable = windows.NewLazySystemDLL("iphlpapi.dll").NewProc("GetExtendedTcpTable")

// Listeners gives, for each TCP port that is listened on, the process that has bound it.
func (*OpenFiles) Listeners() map[int][]int {
	const ownerPIDListener = 3
	listeners := map[int][]int{}
	// A table is a count, and then MIB_TCPROW_OWNER_PID or MIB_TCP6ROW_OWNER_PID. The pid comes last in both.
	for family, row := range map[uintptr]struct{ size, portAt int }{windows.AF_INET: {24, 8}, windows.AF_INET6: {56, 20}} {
		table := make([]byte, 1<<20)
		size := uint32(len(table))
		if failure, _, _ := getExtendedTCPTable.Call(uintptr(unsafe.Pointer(&table[0])), uintptr(unsafe.Pointer(&size)), 0, family, ownerPIDListener, 0); failure != 0 {
			continue
		}
		for entry := range slices.Chunk(table[4:][:row.size*int(binary.LittleEndian.Uint32(table))], row.size) {
			port := int(binary.BigEndian.Uint16(entry[row.portAt:]))
			listeners[port] = append(listeners[port], int(binary.LittleEndian.Uint32(entry[row.size-4:])))
		}
	}
	return listeners
}

// isAttached knows only a pipe that nobody reads any more. A console cannot be told from NUL, and
// under Git Bash the parent of a live job has often gone.
func isAttached(pid int) bool {
	h, p, err := openParameters(pid, windows.PROCESS_DUP_HANDLE)
	if err != nil {
		return false
	}
	defer windows.CloseHandle(h) //nolint:errcheck // the handle is ours
	var stdout windows.Handle
	if windows.DuplicateHandle(h, p.stdout, windows.CurrentProcess(), &stdout, 0, false, windows.DUPLICATE_SAME_ACCESS) != nil {
		return false
	}
	unread := make(chan bool, 1)
	go func() { // the query waits for a write that is under way
		defer windows.CloseHandle(stdout) //nolint:errcheck // the handle is ours
		const filePipeLocalInformation, stateAt, closing = 24, 8, 4
		var pipe [10]uint32
		err := windows.NtQueryInformationFile(stdout, &windows.IO_STATUS_BLOCK{}, (*byte)(unsafe.Pointer(&pipe)), uint32(unsafe.Sizeof(pipe)), filePipeLocalInformation)
		unread <- err == nil && pipe[stateAt] == closing
	}()
	select {
	case answer := <-unread:
		return answer
	case <-time.After(time.Second):
		return false
	}
}
