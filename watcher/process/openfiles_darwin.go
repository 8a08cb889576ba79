package process

import (
	"golang.org/x/sys/unix"

	"bytes"
	"os"
	"path/filepath"
	"slices"
)

// OpenFiles is one pass over the descriptors of our own user's processes, or as root of all.
type OpenFiles struct {
	files     map[FileID][]fileUse
	sockets   map[string][]int // by the path that they were bound to
	listeners map[int][]int
}

type fileUse struct {
	pid int
	descriptor
}

// ReadOpenFiles makes that pass, which takes some microseconds for each descriptor.
func ReadOpenFiles() *OpenFiles {
	o := &OpenFiles{map[FileID][]fileUse{}, map[string][]int{}, map[int][]int{}}
	var file openFile
	var socket openSocket
	for _, pid := range PIDs() {
		for _, d := range descriptorsOf(pid) {
			switch {
			case file.read(pid, d) && file.flags&unix.O_EVTONLY == 0: // a watcher's does not count
				o.files[file.id()] = append(o.files[file.id()], fileUse{pid, d})
			case !socket.read(pid, d):
			case socket.listensOn() != 0:
				o.listeners[socket.listensOn()] = append(o.listeners[socket.listensOn()], pid)
			case socket.boundTo() != "":
				o.sockets[socket.boundTo()] = append(o.sockets[socket.boundTo()], pid)
			}
		}
	}
	return o
}

// Users returns those who still have open the file with this id.
func (o *OpenFiles) Users(_ string, id FileID) (users []FileUser) {
	var file openFile
	for _, use := range o.files[id] {
		if file.read(use.pid, use.descriptor) && file.id() == id {
			users = append(users, FileUser{PID: use.pid, Descriptor: int(use.number), Locks: use.pid != os.Getpid() && file.isLockedBy(use.pid)})
		}
	}
	return users
}

// isLockedBy takes no lock. F_GETLK names the holder of an fcntl lock, and gives -1 for flock's.
func (f *openFile) isLockedBy(pid int) bool {
	if kind := f.mode & unix.S_IFMT; kind != unix.S_IFREG && kind != unix.S_IFDIR {
		return false
	}
	fd, err := unix.Open(unix.ByteSliceToString(f.path[:]), unix.O_EVTONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	query := unix.Flock_t{Type: unix.F_WRLCK}
	locked := unix.FcntlFlock(uintptr(fd), unix.F_GETLK, &query) == nil && query.Type != unix.F_UNLCK
	return locked && (int(query.Pid) == pid || query.Pid == -1 && f.flags&wasLocked != 0)
}

// HasOpenToUpdate reports whether a process has a file open with both O_RDWR and O_CLOEXEC.
func HasOpenToUpdate(pid int, _ string, id FileID) bool {
	var file openFile
	return slices.ContainsFunc(descriptorsOf(pid), func(d descriptor) bool {
		return file.read(pid, d) && file.id() == id && file.flags&readAndWrite == readAndWrite && file.status&closesOnExec != 0
	})
}

// BoundTo returns the processes that have a Unix socket bound to the file at path.
func (o *OpenFiles) BoundTo(path string) (pids []int) {
	file, _ := os.Stat(path)
	for address, holders := range o.sockets {
		if filepath.Base(address) != filepath.Base(path) {
			continue
		}
		for _, pid := range holders {
			full := address
			if cwd, _ := Cwd(pid); !filepath.IsAbs(address) {
				full = filepath.Join(cwd, address)
			}
			if bound, err := os.Stat(full); err == nil && os.SameFile(bound, file) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// Listeners gives, for each TCP port that is listened on, the processes that have its socket.
func (o *OpenFiles) Listeners() map[int][]int { return o.listeners }

func isAttached(pid int) bool {
	var file openFile
	return slices.ContainsFunc(descriptorsOf(pid), func(d descriptor) bool {
		return d.number == 1 && (d.kind == pipeKind || d.kind == socketKind || file.read(pid, d) && bytes.HasPrefix(file.path[:], []byte("/dev/tty")))
	})
}
