package process

import (
	"fmt"
	"os"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// MayHaveOuterProc reports whether a process is in a sandbox whose /proc is not the sandbox's
// own. Of the processes that are closed to us, it holds only for those of the given user.
func MayHaveOuterProc(pid, user int) bool {
	pids, _ := statusNumbers(pid, "NStgid")
	if len(pids) < 2 {
		return false
	}
	namespace, err := os.Stat(fmt.Sprintf("/proc/%d/ns/pid", pid))
	if err != nil {
		return RunsAs(pid, user) && sharesProcWithOuterAncestor(pid, len(pids))
	}
	// Its own /proc does not show us, and has it under its innermost pid.
	proc := fmt.Sprintf("/proc/%d/root/proc/", pid)
	if _, err := os.Readlink(proc + "self"); err == nil {
		return true
	}
	itself, err := os.Stat(fmt.Sprintf("%s%d/ns/pid", proc, pids[len(pids)-1]))
	return err != nil || !os.SameFile(itself, namespace)
}

// sharesProcWithOuterAncestor compares mount tables, which every user may read. levels is
// the number of pid namespaces that the process is in. It answers true when unsure.
func sharesProcWithOuterAncestor(pid, levels int) bool {
	device, ok := procDevice(pid)
	for ok {
		parent, _ := statusNumbers(pid, "PPid")
		if len(parent) == 0 {
			break
		}
		if pid = parent[0]; pid == 0 {
			return false
		}
		if pids, _ := statusNumbers(pid, "NStgid"); len(pids) < levels {
			var theirs uint64
			theirs, ok = procDevice(pid)
			ok = ok && theirs != device
		}
	}
	return true
}

// procDevice returns the device of the file system that a process has at /proc.
func procDevice(pid int) (device uint64, ok bool) {
	table, err := os.Open(fmt.Sprintf("/proc/%d/mountinfo", pid))
	if err != nil {
		return 0, false
	}
	defer table.Close()
	mounts, _ := mountinfo.GetMountsFromReader(table, func(m *mountinfo.Info) (skip, stop bool) { return m.Mountpoint != "/proc", false })
	if len(mounts) == 0 {
		return 0, false
	}
	top := mounts[len(mounts)-1]
	return unix.Mkdev(uint32(top.Major), uint32(top.Minor)), true
}
