package process

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

// statusNumbers returns the numbers on the line with this key, or none if there is no such line.
func statusNumbers(pid int, key string) ([]int, error) {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	if err != nil {
		return nil, err
	}
	_, line, _ := bytes.Cut(text, []byte("\n"+key+":"))
	line, _, _ = bytes.Cut(line, []byte{'\n'})
	var numbers []int
	for word := range bytes.FieldsSeq(line) {
		n, err := strconv.Atoi(string(word))
		if err != nil {
			return nil, fmt.Errorf("/proc/%d/status: %s: %w", pid, key, err)
		}
		numbers = append(numbers, n)
	}
	return numbers, nil
}

// RunsAs reports whether a process has this real or effective uid.
func RunsAs(pid, uid int) bool {
	uids, _ := statusNumbers(pid, "Uid")
	return len(uids) >= 2 && (uids[0] == uid || uids[1] == uid)
}

// NamespaceOf returns a process's pid namespace, or "". Another user's may be closed
// to us, but a process with only one pid is in ours.
func NamespaceOf(pid int, ours string) string {
	if theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", pid)); err == nil {
		return theirs
	}
	if pids, _ := statusNumbers(pid, "NStgid"); len(pids) == 1 {
		return ours
	}
	return ""
}
