package process

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Inspect describes whatever has the pid now. If it cannot tell, the State is Hidden.
func Inspect(pid int) Info {
	hidden := Info{Identity: Identity{PID: pid}}
	missing := Info{Identity: hidden.Identity, State: Missing}
	if pid < 1 || uint64(pid) > math.MaxUint32 {
		return missing
	}
	h, err := windows.OpenProcess(windows.SYNCHRONIZE|windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return missing
	} else if err != nil {
		return inspectInProcessList(pid)
	}
	defer windows.CloseHandle(h) //nolint:errcheck // the handle is ours

	var basic windows.PROCESS_BASIC_INFORMATION
	if windows.NtQueryInformationProcess(h, windows.ProcessBasicInformation, unsafe.Pointer(&basic), uint32(unsafe.Sizeof(basic)), nil) != nil {
		return hidden
	}
	if basic.UniqueProcessId != uintptr(pid) { // OpenProcess ignores a pid's two low bits
		return missing
	}
	var created, exited, kernel, user windows.Filetime
	if windows.GetProcessTimes(h, &created, &exited, &kernel, &user) != nil {
		return hidden
	}
	info := Info{
		Identity: Identity{pid, uint64(created.HighDateTime)<<32 | uint64(created.LowDateTime)},
		Name:     imageName(h), Parent: int(basic.InheritedFromUniqueProcessId),
	}
	// The exit code cannot tell whether it runs: a process may exit with
	// STILL_ACTIVE.
	switch event, _ := windows.WaitForSingleObject(h, 0); event {
	case uint32(windows.WAIT_TIMEOUT):
		info.State = Running
	case windows.WAIT_OBJECT_0:
		var code uint32
		known := windows.GetExitCodeProcess(h, &code) == nil
		info.State, info.Status = Zombie, Status{Known: known, Code: int(code)}
	default:
		return hidden
	}
	return info
}

// inspectInProcessList finds a process that we may not open, such as a service that
// has a dead owner's pid, in the system's process list. That needs no handle.
func inspectInProcessList(pid int) Info {
	info := Info{Identity: Identity{PID: pid}}
	size := uint32(1 << 19)
	var list []uint64 // for its alignment
	for err := error(windows.STATUS_INFO_LENGTH_MISMATCH); err != nil; {
		if !errors.Is(err, windows.STATUS_INFO_LENGTH_MISMATCH) {
			return info
		}
		list = make([]uint64, size/4) // twice the size, as processes may start meanwhile
		err = windows.NtQuerySystemInformation(windows.SystemProcessInformation, unsafe.Pointer(&list[0]), uint32(8*len(list)), &size)
	}
	for at := uint32(0); ; {
		p := (*windows.SYSTEM_PROCESS_INFORMATION)(unsafe.Add(unsafe.Pointer(&list[0]), at))
		if p.UniqueProcessID == uintptr(pid) && p.CreateTime > 0 && p.NumberOfThreads > 0 {
			info.State, info.Start = Running, uint64(p.CreateTime)
			info.Name, info.Parent = p.ImageName.String(), int(p.InheritedFromUniqueProcessID)
			return info
		}
		at += p.NextEntryOffset
		if p.NextEntryOffset == 0 {
			return info
		}
	}
}

func imageName(h windows.Handle) string {
	var path [1024]uint16
	size := uint32(len(path))
	if windows.QueryFullProcessImageName(h, 0, &path[0], &size) != nil {
		return ""
	}
	return filepath.Base(windows.UTF16ToString(path[:size]))
}

// Here describes the machine that we run on. Windows needs no boot id: a
// creation time does not recur.
func Here() (Machine, error) {
	host, _ := os.Hostname()
	return Machine{Host: host}, nil
}

// Now reads the clocks. Starts are kept as wall time here, so nothing drifts.
func Now() Clock { return Clock{DriftKnown: true} }

// Started converts an Identity's Start to wall time.
func (Clock) Started(start uint64) time.Time {
	const perSecond, from1601To1970 = 10_000_000, 11_644_473_600
	return time.Unix(int64(start/perSecond)-from1601To1970, int64(start%perSecond)*100)
}
