package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// OpenFiles is one pass over what /proc shows of open files and locks.
type OpenFiles struct {
	// byName has the descriptors by the last name of their file. Names are compared first,
	// since a stat of an unrelated file could hang on its filesystem.
	byName map[string][]FileUser
	// lockTakers is the kernel's table of locks, which is read only if some process's descriptors
	// are closed to us. It names who took a lock, which may since have passed to a child.
	lockTakers map[FileID][]int
	closed     []int
}

// ReadOpenFiles makes that pass, which takes some microseconds for each descriptor.
func ReadOpenFiles() *OpenFiles {
	o, pids := &OpenFiles{byName: map[string][]FileUser{}}, PIDs()
	for _, pid := range pids {
		if errors.Is(o.readDescriptors(pid), fs.ErrPermission) {
			o.closed = append(o.closed, pid)
		}
	}
	if len(o.closed) > 0 || !slices.Contains(pids, 1) { // hidepid hides pid 1
		o.lockTakers = readLockTakers()
	}
	return o
}

func (o *OpenFiles) readDescriptors(pid int) error {
	dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
	numbers, err := namesIn(dir)
	for _, number := range numbers {
		target, err := os.Readlink(dir + number)
		if errors.Is(err, fs.ErrPermission) {
			return err
		}
		fd, _ := strconv.Atoi(number)
		name := filepath.Base(target)
		o.byName[name] = append(o.byName[name], FileUser{PID: pid, Descriptor: fd})
	}
	return err
}

// readLockTakers reads lines such as "1: FLOCK ADVISORY WRITE 4242 fd:00:1234 0 EOF". It leaves
// out waiters, whose lines have one more field, and file leases, which are most likely a sidecar's.
func readLockTakers() map[FileID][]int {
	takers := map[FileID][]int{}
	table, _ := os.ReadFile("/proc/locks")
	for line := range strings.Lines(string(table)) {
		var number, pid int
		var kind, word string
		var major, minor uint32
		var inode uint64
		if _, err := fmt.Sscanf(line, "%d: %s %s %s %d %x:%x:%d", &number, &kind, &word, &word, &pid, &major, &minor, &inode); err == nil && kind != "LEASE" {
			id := FileID{unix.Mkdev(major, minor), inode}
			takers[id] = append(takers[id], pid)
		}
	}
	return takers
}

// Users returns those who still have open the file with this id. Of its path, the last name is enough.
func (o *OpenFiles) Users(path string, id FileID) (users []FileUser) {
	for _, u := range o.byName[filepath.Base(path)] {
		var st unix.Stat_t
		if unix.Stat(fmt.Sprintf("/proc/%d/fd/%d", u.PID, u.Descriptor), &st) == nil && id == (FileID{st.Dev, st.Ino}) {
			details := read(u.PID, "fdinfo/"+strconv.Itoa(u.Descriptor))
			u.Locks = strings.Contains(details, "\nlock:") && !strings.Contains(details, " LEASE ")
			if flagsIn(details)&unix.O_PATH == 0 { // such a descriptor can neither read nor lock
				users = append(users, u)
			}
		}
	}
	lockFound := slices.ContainsFunc(users, func(u FileUser) bool { return u.Locks })
	for _, pid := range o.lockTakers[id] {
		if slices.Contains(o.closed, pid) {
			users = append(users, FileUser{PID: pid, Locks: true})
		} else if !lockFound {
			users = append(users, FileUser{Locks: true})
		}
	}
	return users
}

// HasOpenToUpdate reports whether a process has a file open with both O_RDWR and O_CLOEXEC.
func HasOpenToUpdate(pid int, name string, id FileID) bool {
	o := &OpenFiles{byName: map[string][]FileUser{}}
	_ = o.readDescriptors(pid)
	return slices.ContainsFunc(o.Users(name, id), func(u FileUser) bool {
		flags := flagsIn(read(pid, "fdinfo/"+strconv.Itoa(u.Descriptor)))
		return flags&unix.O_ACCMODE == unix.O_RDWR && flags&unix.O_CLOEXEC != 0
	})
}

// flagsIn reads a descriptor's fdinfo.
func flagsIn(details string) (flags int) {
	var position int64
	_, _ = fmt.Sscanf(details, "pos: %d\nflags: %o", &position, &flags)
	return flags
}

// BoundTo returns the processes of our network namespace that have a Unix socket bound to
// the file at path.
func (o *OpenFiles) BoundTo(path string) (pids []int) {
	file, _ := os.Stat(path)
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line) // the inode is the 7th, and the address follows
		if len(fields) < 8 || !strings.HasSuffix(line, filepath.Base(path)+"\n") {
			continue
		}
		_, address, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "+fields[6]+" "+fields[7])
		address = fields[7] + address // with its spaces as they are
		for _, u := range o.byName["socket:["+fields[6]+"]"] {
			base := Root(u.PID)
			if !filepath.IsAbs(address) {
				base = fmt.Sprintf("/proc/%d/cwd/", u.PID)
			}
			if bound, err := os.Stat(base + address); err == nil && os.SameFile(bound, file) {
				pids = append(pids, u.PID)
			}
		}
	}
	return pids
}

// isAttached leaves out the journal's socket, which every service has as its stdout.
func isAttached(pid int) bool {
	target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/1", pid))
	if inode, ok := strings.CutPrefix(target, "socket:["); ok {
		return !slices.ContainsFunc(Environ(pid), func(pair string) bool {
			return strings.HasPrefix(pair, "JOURNAL_STREAM=") && strings.HasSuffix(pair+"]", ":"+inode)
		})
	}
	return strings.HasPrefix(target, "pipe:[") || strings.HasPrefix(target, "/dev/pts/") || strings.HasPrefix(target, "/dev/tty")
}

// Listeners gives, for each TCP port that is listened on in our network namespace, the processes
// that have its socket. A pid of 0 stands for one that we cannot find.
func (o *OpenFiles) Listeners() map[int][]int {
	const listening = "0A"
	listeners := map[int][]int{}
	for _, name := range []string{"tcp", "tcp6"} {
		table, _ := os.ReadFile("/proc/net/" + name)
		for line := range strings.Lines(string(table)) {
			fields := strings.Fields(line) // the 2nd is ADDRESS:PORT, the 4th the state and the 10th the inode
			if len(fields) < 10 || fields[3] != listening {
				continue
			}
			_, digits, _ := strings.Cut(fields[1], ":")
			port, _ := strconv.ParseUint(digits, 16, 16)
			users := o.byName["socket:["+fields[9]+"]"]
			if users == nil {
				users = []FileUser{{}}
			}
			for _, u := range users {
				listeners[int(port)] = append(listeners[int(port)], u.PID)
			}
		}
	}
	return listeners
}
