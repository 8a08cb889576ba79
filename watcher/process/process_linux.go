package process

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Inspect describes whatever has the pid now. If it cannot tell, the State is Hidden.
func Inspect(pid int) Info {
	info := Info{Identity: Identity{PID: pid}}
	if pid < 1 || pid > math.MaxInt32 { // kill(2) would take these for groups
		info.State = Missing
		return info
	}
	// If a process starts, is reaped or execs from a second thread between two of
	// our calls, their results disagree. Retry, and believe only what persists.
	for range 3 {
		s, err := readStat(pid)
		if err != nil {
			probe := unix.Kill(pid, 0)
			if errors.Is(probe, unix.ESRCH) {
				return Info{Identity: info.Identity, State: Missing}
			}
			info.Foreign = errors.Is(probe, unix.EPERM) && errors.Is(err, unix.ENOENT)
			continue
		}
		info.Foreign = false
		if s.threads == 0 || s.thread && !s.kernel && !isThread(pid) {
			continue
		}
		info.Start, info.Name, info.Parent, info.State = s.start, programName(pid, s.name), s.parent, Running
		switch {
		case s.kernel || s.thread:
			info.State = Thread
		case (s.state == 'Z' || s.state == 'X') && s.threads == 1:
			info.State, info.Status = Zombie, s.status
		}
		break
	}
	return info
}

// isThread rules out the old leader of a process that is in the middle of an
// exec from a second thread, which also has no exit signal.
func isThread(pid int) bool {
	group, err := statusNumbers(pid, "Tgid")
	return err == nil && len(group) == 1 && group[0] != 0 && group[0] != pid
}

// TimeShifts returns what to add to the process's Start, as we read it, to get the
// value seen from the process's own time namespace, and from the machine's. ok is
// false if the process's own offset cannot be read.
func TimeShifts(pid int) (own, machine time.Duration, ok bool) {
	ours, err := bootOffset("self")
	if errors.Is(err, fs.ErrNotExist) { // a kernel without time namespaces
		return 0, 0, true
	}
	dir := strconv.Itoa(pid)
	theirs, theirErr := bootOffset(dir)
	// The offsets are those of the process's future children.
	in, _ := os.Readlink("/proc/" + dir + "/ns/time")
	next, _ := os.Readlink("/proc/" + dir + "/ns/time_for_children")
	return theirs - ours, -ours, err == nil && theirErr == nil && in == next
}

func bootOffset(dir string) (time.Duration, error) {
	text, err := os.ReadFile("/proc/" + dir + "/timens_offsets")
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(text), "boottime")
	var seconds, nanoseconds time.Duration
	if _, err := fmt.Sscan(line, &seconds, &nanoseconds); err != nil {
		return 0, fmt.Errorf("/proc/%s/timens_offsets: %w", dir, err)
	}
	return seconds*time.Second + nanoseconds, nil
}
