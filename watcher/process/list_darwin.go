package process

import (
	"cmp"
	"slices"
	"strconv"

	gopsutil "github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

func of(pid int) *gopsutil.Process { return &gopsutil.Process{Pid: int32(pid)} }

// PIDs lists the processes that we can see, the newest first.
func PIDs() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	slices.SortFunc(all, func(a, b unix.KinfoProc) int {
		return cmp.Compare(b.Proc.P_starttime.Nano(), a.Proc.P_starttime.Nano())
	})
	for i := range all {
		pids = append(pids, int(all[i].Proc.P_pid))
	}
	return pids
}

// NewestFirst yields every process.
func NewestFirst(yield func(pid int) bool) { slices.Values(PIDs())(yield) }

// Args returns a process's command line.
func Args(pid int) []string {
	args, _ := of(pid).CmdlineSlice()
	return args
}

// Environ returns the environment that a process started with.
func Environ(pid int) []string {
	environment, _ := of(pid).Environ()
	return environment
}

// userOf returns a process's effective uid, or "".
func userOf(pid int) string {
	k, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return ""
	}
	return strconv.Itoa(int(k.Eproc.Ucred.Uid))
}

func ignoresHangup(pid int) bool {
	k, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && k.Proc.P_sigignore&1 != 0 // the bit of signal 1
}
