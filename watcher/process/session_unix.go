//go:build unix

package process

import (
	"golang.org/x/sys/unix"
)

// wasAdopted reports whether the parent cannot be the one that started the process. The
// kernel keeps no such mark, but a child starts in its parent's session and group.
func wasAdopted(pid, parent int) bool {
	session, err := unix.Getsid(pid)
	parentSession, parentErr := unix.Getsid(parent)
	if err != nil || parentErr != nil || session == pid {
		return false
	}
	group, _ := unix.Getpgid(pid)
	parentGroup, _ := unix.Getpgid(parent)
	return session != parentSession || parent == 1 && group != parentGroup && isGone(group)
}

func inSameJob(a, b int) bool {
	first, errA := unix.Getpgid(a)
	second, errB := unix.Getpgid(b)
	return errA == nil && errB == nil && first == second
}

// isGone is false for the 0 that stands for a process outside our pid namespace.
func isGone(pid int) bool {
	return pid > 0 && Inspect(pid).Outlives(Identity{PID: pid})
}

func leadsSession(pid int) bool {
	session, err := unix.Getsid(pid)
	return err == nil && session == pid
}
