package process

import (
	"bytes"
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// stat holds the fields of /proc/PID/stat that we use. See proc_pid_stat(5).
type stat struct {
	name    string
	state   byte
	parent  int
	kernel  bool // PF_KTHREAD
	exiting bool // PF_EXITING
	threads int
	start   uint64
	thread  bool // no exit signal, as in a thread that leads no process
	cpu     int  // where it last ran
	status  Status
}

var errStat = errors.New("malformed /proc/PID/stat")

var ownPID = os.Getpid()

func readStat(pid int) (stat, error) {
	if pid == ownPID { // qemu-user fakes our own stat, but not our main thread's
		return readStatFile(pid, "task/"+strconv.Itoa(pid)+"/stat")
	}
	return readStatFile(pid, "stat")
}

// readStatFile reads /proc/PID/name in three system calls; os.ReadFile takes
// twice that, and polling pays it for every owner.
func readStatFile(pid int, name string) (stat, error) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return stat{}, err
	}
	defer unix.Close(fd)
	var buf [1536]byte
	n, err := unix.Read(fd, buf[:])
	if err != nil {
		return stat{}, err
	}
	return parseStat(buf[:n])
}

func parseStat(text []byte) (stat, error) {
	// The name is not escaped and may hold ") Z", so only the last ')' ends it.
	open, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if open < 0 || end < open {
		return stat{}, errStat
	}
	var field [53][]byte // numbered as in the manual
	rest := bytes.TrimSpace(text[end+1:])
	for n := 3; n < len(field) && len(rest) > 0; n++ {
		field[n], rest, _ = bytes.Cut(rest, []byte{' '})
	}
	valid := len(field[3]) == 1 && len(field[38]) > 0
	number := func(n, bits int) uint64 {
		v, err := strconv.ParseUint(string(field[n]), 10, bits)
		valid = valid && err == nil
		return v
	}
	const kernelThread, exiting = 0x00200000, 0x4
	flags := number(9, 32)
	s := stat{
		name:    string(text[open+1 : end]),
		parent:  int(number(4, 31)),
		kernel:  flags&kernelThread != 0,
		exiting: flags&exiting != 0,
		threads: int(number(20, 31)),
		start:   number(22, 64),
		thread:  string(field[38]) == "-1",
	}
	if !valid {
		return stat{}, errStat
	}
	s.state = field[3][0]
	s.cpu, _ = strconv.Atoi(string(field[39]))
	// A reader that may not trace the process sees 0 in fields 35 (wchan) and 52
	// (exit code), so an exit code of 0 is real only if field 35 is set.
	if word, err := strconv.ParseUint(string(field[52]), 10, 32); err == nil && (word != 0 || string(field[35]) == "1") {
		s.status = WaitStatus(uint32(word))
	}
	return s, nil
}
