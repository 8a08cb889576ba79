package process

import (
	"errors"
	"math"
	"os"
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
	k, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		// A missing pid gives EIO, but a sandbox can refuse too: kill decides.
		if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			info.State = Missing
		}
		return info
	}
	info.Start = uint64(k.Proc.P_starttime.Nano() / 1000)
	info.Name, info.Parent, info.State = unix.ByteSliceToString(k.Proc.P_comm[:]), int(k.Eproc.Ppid), Running
	const zombie = 5 // SZOMB
	if k.Proc.P_stat == zombie {
		info.State = Zombie
	}
	return info
}

// Here describes the machine that we run on.
func Here() (Machine, error) {
	host, _ := os.Hostname()
	boot, _ := unix.Sysctl("kern.bootsessionuuid") // kern.boottime moves with the clock
	return Machine{Host: host, Boot: boot, ID: hardwareID()}, nil
}

// Now reads the clocks. Starts are wall times here, so there is nothing to read.
func Now() Clock { return Clock{} }

// Started converts an Identity's Start to wall time.
func (Clock) Started(start uint64) time.Time { return time.UnixMicro(int64(start)) }
