package dirfd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// fileUsers is one pass over what /proc shows of open files and locks.
type fileUsers struct {
	// descriptors are links such as /proc/7/fd/3, by the last name of their file. Names are
	// compared first, since a stat of an unrelated file could hang on its filesystem.
	descriptors map[string][]string
	// locked has the files that are locked, if some process's descriptors are closed to us.
	locked map[ID]bool
}

// passReuse times what a pass took is how long it serves Ask. So passes take a
// twentieth of the time at most, however many records are asked about.
const passReuse = 20

var lastPass atomic.Pointer[fileUsers]

// hasUser reports whether a descriptor other than f has the file open, or locked.
func (f File) hasUser(name string, mayReuse bool) bool {
	users := lastPass.Load()
	if users == nil || !mayReuse {
		began := time.Now()
		users = readFileUsers()
		lastPass.Store(users)
		time.AfterFunc(passReuse*time.Since(began), func() { lastPass.CompareAndSwap(users, nil) })
	}
	own := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), f.fd)
	return users.locked[f.ID] || slices.ContainsFunc(users.descriptors[name], func(link string) bool {
		var st unix.Stat_t
		return link != own && unix.Stat(link, &st) == nil && infoOf(&st).ID == f.ID
	})
}

func readFileUsers() *fileUsers {
	users := &fileUsers{descriptors: map[string][]string{}}
	processes, _ := namesIn("/proc")
	complete := slices.Contains(processes, "1") // hidepid hides it
	for _, pid := range processes {
		if pid[0] < '1' || pid[0] > '9' {
			continue
		}
		dir := "/proc/" + pid + "/fd/"
		descriptors, err := namesIn(dir)
		for i := 0; i < len(descriptors) && !errors.Is(err, fs.ErrPermission); i++ {
			var target string
			if target, err = os.Readlink(dir + descriptors[i]); path.IsAbs(target) {
				name := path.Base(target)
				users.descriptors[name] = append(users.descriptors[name], dir+descriptors[i])
			}
		}
		complete = complete && !errors.Is(err, fs.ErrPermission)
	}
	if !complete {
		users.locked = lockedFiles()
	}
	return users
}

func namesIn(path string) ([]string, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(-1)
}

// lockedFiles reads lines such as "1: FLOCK ADVISORY WRITE 4242 fd:00:1234 0 EOF". It leaves
// out file leases, which are most likely another sidecar's.
func lockedFiles() map[ID]bool {
	locked := map[ID]bool{}
	table, _ := os.ReadFile("/proc/locks")
	for line := range strings.Lines(string(table)) {
		var major, minor uint32
		var inode uint64
		if fields := strings.Fields(line); len(fields) > 5 && fields[1] != "LEASE" {
			if _, err := fmt.Sscanf(fields[5], "%x:%x:%d", &major, &minor, &inode); err == nil {
				locked[ID{unix.Mkdev(major, minor), inode}] = true
			}
		}
	}
	return locked
}
