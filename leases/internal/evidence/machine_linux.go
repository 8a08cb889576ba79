package evidence

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/moby/sys/mountinfo"

	"github.com/leasereap/leasereap/internal/procstatus"
	"github.com/leasereap/leasereap/watcher/process"
)

// bootTime is the time of boot by the clock as it is, or as it was then if that is earlier.
func bootTime() time.Time {
	c := process.Now()
	return c.Boot.Add(-max(c.Drift, 0))
}

// containerBoot reports whether our boot id is one that LXC or systemd-nspawn has
// mounted over the kernel's. Another id is then no sign of another boot.
func containerBoot(m process.Machine) bool {
	if !m.Contained {
		return false
	}
	mounts, err := mountinfo.GetMounts(mountinfo.SingleEntryFilter("/proc/sys/kernel/random/boot_id"))
	return err != nil || len(mounts) > 0 && (m.SystemContainer || os.Getenv("container") != "" ||
		strings.Contains(mounts[0].Root, "lxc-boot-id") || strings.Contains(mounts[0].Root, "proc-sys-kernel-random-boot-id"))
}

// systemInit reports whether our pid 1 is a whole system's init. In a small virtual
// machine it may be an application instead, as it often is in a container.
var systemInit = sync.OnceValue(func() bool {
	m, _ := process.Here()
	command, _ := os.ReadFile("/proc/1/cmdline")
	words := process.Inspect(1).Name + " " + string(command)
	return m.SystemContainer || !m.Contained && (strings.Contains(words, "init") || strings.Contains(words, "systemd"))
})

// runsAs reports whether a process has this real or effective uid.
func runsAs(pid, uid int) bool {
	uids, _ := procstatus.Numbers(pid, "Uid")
	return len(uids) >= 2 && (uids[0] == uid || uids[1] == uid)
}

// namespaceOf returns a process's pid namespace, or "". Another user's may be closed
// to us, but a process with only one pid is in ours.
func namespaceOf(pid int, ours string) string {
	if theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", pid)); err == nil {
		return theirs
	}
	if pids, _ := procstatus.Numbers(pid, "NStgid"); len(pids) == 1 {
		return ours
	}
	return ""
}

// procCoversAnother reports whether our /proc is mounted over an earlier one. A container's
// runtime starts with none, while a sandbox inherits that of the system around it.
var procCoversAnother = sync.OnceValue(func() bool {
	mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return m.Mountpoint != "/proc", false })
	return err != nil || len(mounts) > 1
})

// mayHaveOuterProc is leases.Process's OuterProc. Where we may not look, it holds for a
// process of user, the record's.
func mayHaveOuterProc(pid, user int) bool {
	pids, _ := procstatus.Numbers(pid, "NStgid")
	if len(pids) < 2 {
		return false
	}
	namespace, err := os.Stat(fmt.Sprintf("/proc/%d/ns/pid", pid))
	if err != nil {
		return runsAs(pid, user)
	}
	// Its own /proc does not show us, and has it under its innermost pid.
	proc := fmt.Sprintf("/proc/%d/root/proc/", pid)
	if _, err := os.Readlink(proc + "self"); err == nil {
		return true
	}
	itself, err := os.Stat(fmt.Sprintf("%s%d/ns/pid", proc, pids[len(pids)-1]))
	return err != nil || !os.SameFile(itself, namespace)
}
