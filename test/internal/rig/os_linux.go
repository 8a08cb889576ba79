package rig

import (
	"bytes"
	"fmt"
	"os"
	"strings"
)

var backends = []string{"pidfd", "ebpf", "netlink", "poll"}

// self is a path to the test binary that other uids can run too: go test
// keeps the file in a private folder.
func self() string { return "/proc/self/exe" }

// defaultPidSpace vouches for the owners only where the tests themselves run
// in a child pid namespace.
func defaultPidSpace() string {
	const initial = "pid:[4026531836]"
	if ns, _ := os.Readlink("/proc/self/ns/pid"); ns == initial {
		return ""
	}
	return "shared"
}

func ownFingerprint() (string, error) {
	ticks, err := statField("self", statStart)
	return "proc:" + ticks, err
}

// Fields of /proc/PID/stat, numbered as in proc(5).
const (
	statState = 3
	statStart = 22
)

func statField(pid string, n int) (string, error) {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	if err != nil {
		return "", err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= n-statState {
		return "", fmt.Errorf("no field %d in %q", n, stat)
	}
	return fields[n-statState], nil
}
