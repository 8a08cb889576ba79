//go:build linux && !android

package watcher

import (
	"bytes"
	"os"
	"strconv"
)

// exiting reports whether the process may be past its last notice: none of its
// threads could be seen that has yet to begin its exit. It is a reason to look
// again, never proof of death.
func exiting(pid int) bool {
	dir := "/proc/" + strconv.Itoa(pid) + "/task/"
	if staying(dir + strconv.Itoa(pid)) {
		return false
	}
	threads, _ := os.ReadDir(dir)
	for _, thread := range threads {
		if staying(dir + thread.Name()) {
			return false
		}
	}
	return true
}

// staying reports whether the thread's flags can be read and lack PF_EXITING.
func staying(thread string) bool {
	const flagsAfterName, exitingFlag = 6, 0x4
	stat, _ := os.ReadFile(thread + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= flagsAfterName {
		return false
	}
	flags, err := strconv.ParseUint(string(fields[flagsAfterName]), 10, 32)
	return err == nil && flags&exitingFlag == 0
}
