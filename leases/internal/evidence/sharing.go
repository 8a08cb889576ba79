package evidence

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/watcher/process"
)

// This file finds the signs that processes which we cannot see may use a folder.

// Exposed reports whether processes outside our pid namespace may use a folder.
func Exposed(dir *dirfd.Dir) bool {
	m, _ := process.Here()
	return m.Contained && !InOwnRoot(dir)
}

// InOwnRoot reports whether a folder is on the root mount of our own container. A sandbox's
// root may be that of the host or container around it, and any other mount may be shared.
func InOwnRoot(dir *dirfd.Dir) bool {
	m, _ := process.Here()
	return m.Contained && (m.SystemContainer || dir.OnOverlay() && !procCoversAnother()) && dir.OnRootMount()
}

// Exported reports whether this machine serves a folder to others. path has no links.
func Exported(path string) bool {
	return slices.ContainsFunc(exports(), func(top string) bool { return strings.HasPrefix(path+"/", top) })
}

// exports lists the tops of the exported trees, each with a final slash.
var exports = sync.OnceValue(func() []string {
	tops := []string{"/mnt/wsl/"} // every distribution of WSL2 has it
	table := "/var/lib/nfs/etab"
	if runtime.GOOS == "darwin" {
		table = "/etc/exports"
	}
	text, _ := os.ReadFile(table)
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) > 0 {
			top := strings.ReplaceAll(strings.Trim(words[0], `"`), `\040`, " ")
			tops = append(tops, strings.TrimSuffix(top, "/")+"/")
		}
	}
	return tops
})
