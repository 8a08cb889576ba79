package suite

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// In these tests a program has to run beside leasereap as it would without.

// WatchesOf counts the watches of a process's one inotify instance, which may have several descriptors.
func WatchesOf(pid int) (count int) {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid))
	for _, path := range descriptors {
		text, _ := os.ReadFile(path)
		count = max(count, strings.Count(string(text), "inotify wd:"))
	}
	return count
}
