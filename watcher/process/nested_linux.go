package process

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// procEntry tells one process from the next with its pid: /proc gives each an inode of its own.
type procEntry struct {
	pid   int
	inode uint64
}

// lastSearch has the inner pids of each process that the last Nested found. They never change.
var lastSearch atomic.Pointer[map[procEntry][]int]

// Nested lists the visible processes in pid namespaces below ours: for each pid
// that such processes have in one of those namespaces, the pids that we know them by.
func Nested() (map[int][]int, error) {
	entries, err := procEntries()
	if err != nil {
		return nil, err
	}
	earlier := *cmp.Or(lastSearch.Load(), new(map[procEntry][]int))
	ours, nested, found := namespace(), map[int][]int{}, make(map[procEntry][]int, len(entries))
	for _, e := range entries {
		inner, known := earlier[e]
		if !known {
			inner, err = innerPIDs(e.pid, ours)
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) || errors.Is(err, fs.ErrPermission) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		if e.inode > 1 { // 1 stands for an inode that the kernel could not make
			found[e] = inner
		}
		for _, pid := range inner {
			nested[pid] = append(nested[pid], e.pid)
		}
	}
	lastSearch.Store(&found)
	return nested, nil
}

// innerPIDs has those of every level, as a supervisor records its child's pid in its own namespace.
func innerPIDs(pid int, ourNamespace string) ([]int, error) {
	// The link is cheaper to read than status, but only the process's own user and root may read it.
	if theirs, err := os.Readlink("/proc/" + strconv.Itoa(pid) + "/ns/pid"); err == nil && theirs == ourNamespace {
		return nil, nil
	}
	pids, err := statusNumbers(pid, "NStgid")
	if len(pids) < 2 {
		return nil, err
	}
	return slices.Compact(slices.Sorted(slices.Values(pids[1:]))), err
}

// procEntries lists /proc with the inodes, which package os leaves out.
func procEntries() (entries []procEntry, err error) {
	fd, err := unix.Open("/proc", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("open /proc", err)
	}
	defer unix.Close(fd)
	const sizeAt, nameAt = unsafe.Offsetof(unix.Dirent{}.Reclen), unsafe.Offsetof(unix.Dirent{}.Name)
	for buffer := make([]byte, 32<<10); ; {
		n, err := unix.Getdents(fd, buffer)
		if n <= 0 {
			return entries, os.NewSyscallError("getdents /proc", err)
		}
		for rest := buffer[:n]; len(rest) > 0; {
			size := binary.NativeEndian.Uint16(rest[sizeAt:])
			if name := rest[nameAt:size]; name[0] <= '9' && name[0] > '0' {
				pid, _ := strconv.Atoi(unix.ByteSliceToString(name))
				entries = append(entries, procEntry{pid, binary.NativeEndian.Uint64(rest)})
			}
			rest = rest[size:]
		}
	}
}
