package process

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// PIDs lists the processes that we can see.
func PIDs() (pids []int) {
	pids, _ = listProc()
	return pids
}

// NewestFirst yields the last pids that the kernel gave out, with no listing, and then every
// process. The first may be those of threads, or of nothing.
func NewestFirst(yield func(pid int) bool) {
	const newest = 32
	load, _ := os.ReadFile("/proc/loadavg")
	last, _ := strconv.Atoi(string(bytes.TrimSpace(load[bytes.LastIndexByte(load, ' ')+1:])))
	for pid := last; pid > max(last-newest, 0); pid-- {
		if !yield(pid) {
			return
		}
	}
	for _, pid := range slices.Backward(PIDs()) {
		if !yield(pid) {
			return
		}
	}
}

func listProc() (pids []int, err error) {
	names, err := namesIn("/proc")
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func namesIn(path string) ([]string, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // Go would set and clear that flag, in four more calls
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(-1)
}

// Args returns a process's command line.
func Args(pid int) []string { return split(read(pid, "cmdline")) }

// Environ returns the environment that a process started with.
func Environ(pid int) []string { return split(read(pid, "environ")) }

// Cwd returns a process's working directory.
func Cwd(pid int) (string, error) { return os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)) }

// userOf returns a process's effective uid, or "".
func userOf(pid int) string {
	if uids, _ := statusNumbers(pid, "Uid"); len(uids) > 1 {
		return strconv.Itoa(uids[1])
	}
	return ""
}

// Program returns the path of a process's executable. For a script that is its interpreter,
// while the process is named after the script.
func Program(pid int) string {
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	if path := linkersProgram(pid, filepath.Base(program)); path != "" {
		return path
	}
	return program
}

// programName corrects the kernel's name for a process.
func programName(pid int, name string) string {
	if path := linkersProgram(pid, name); path != "" {
		return filepath.Base(path)
	}
	return name
}

// linkersProgram is for the Termux of Google Play, which starts every program as
// `linker64 PATH ARG...`. It returns PATH, or "" for any other process.
func linkersProgram(pid int, name string) string {
	if name != "linker64" {
		return ""
	}
	if args := Args(pid); len(args) > 1 && filepath.IsAbs(args[1]) {
		return args[1]
	}
	return ""
}

// Root returns the prefix under which we reach the paths that a process sees.
func Root(pid int) string { return fmt.Sprintf("/proc/%d/root", pid) }

func read(pid int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(text)
}

func split(list string) []string {
	if list == "" {
		return nil
	}
	return strings.Split(strings.TrimRight(list, "\x00"), "\x00")
}

func ignoresHangup(pid int) bool {
	var ignored uint64
	_, line, _ := strings.Cut(read(pid, "status"), "\nSigIgn:")
	_, _ = fmt.Sscanf(line, "%x", &ignored)
	return ignored&1 != 0 // the bit of signal 1
}
