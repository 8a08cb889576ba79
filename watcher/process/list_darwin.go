package process

import (
	"strconv"

	gopsutil "github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

func of(pid int) *gopsutil.Process { return &gopsutil.Process{Pid: int32(pid)} }

// PIDs lists the processes that we can see.
func PIDs() (pids []int) {
	all, _ := gopsutil.Pids()
	for _, pid := range all {
		pids = append(pids, int(pid))
	}
	return pids
}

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

// Cwd returns a process's working directory.
func Cwd(pid int) (string, error) { return of(pid).Cwd() }

// userOf returns a process's effective uid, or "".
func userOf(pid int) string {
	k, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return ""
	}
	return strconv.Itoa(int(k.Eproc.Ucred.Uid))
}
