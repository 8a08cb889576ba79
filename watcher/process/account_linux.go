package process

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"
)

// AccountOf looks at whatever has the pid now. It is called for every owner, so it makes
// four system calls and no more.
func AccountOf(pid int) (a Account) {
	dir := "/proc/" + strconv.Itoa(pid)
	var st unix.Stat_t
	if unix.Stat(dir, &st) != nil {
		return a
	}
	a.UID = strconv.FormatUint(uint64(st.Uid), 10)
	fd, err := unix.Open(dir+"/cgroup", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return a
	}
	defer unix.Close(fd)
	var cgroups [4096]byte
	n, _ := unix.Read(fd, cgroups[:])
	a.Container = containerIn(cgroups[:max(n, 0)])
	return a
}

// containerIn finds the 64 hex digits that runtimes put in a cgroup's name. AccountOf nested
// containers, the innermost comes last.
func containerIn(cgroups []byte) (id string) {
	notHex := func(r rune) bool { return (r < '0' || r > '9') && (r < 'a' || r > 'f') }
	for digits := range bytes.FieldsFuncSeq(cgroups, notHex) {
		if len(digits) == 64 {
			id = string(digits)
		}
	}
	return id
}
