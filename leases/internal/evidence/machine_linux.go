package evidence

import (
	"os"
	"strings"
	"sync"
	"time"

	"github.com/moby/sys/mountinfo"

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

// procCoversAnother reports whether our /proc is mounted over an earlier one. A container's
// runtime starts with none, while a sandbox inherits that of the system around it.
var procCoversAnother = sync.OnceValue(func() bool {
	mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return m.Mountpoint != "/proc", false })
	return err != nil || len(mounts) > 1
})
