package git

import (
	"os"
	"path/filepath"
	"time"

	"github.com/leasereap/leasereap/watcher/process"
)

// Maker is the git that we saw make an index.lock.
type Maker struct {
	// Gits are that git and, if that is a git too, its parent.
	Gits       []process.Identity
	invocation process.Invocation
}

// start is that of the oldest of the gits.
func (m Maker) start() uint64 { return m.Gits[len(m.Gits)-1].Start }

// Started is that start as wall time.
func (m Maker) Started() time.Time { return process.Now().Started(m.start()) }

// Heirs finds the processes that may carry on the work of a maker which has exited: the hooks and
// editors that it gave its index to, and their children. Their `git add` would overwrite the
// next git's lock. gitDir has the lock.
//
// One look can miss a process that is just starting its program, so there are two.
func (m Maker) Heirs(gitDir string) (heirs []process.Identity) {
	for _, pause := range []time.Duration{0, 10 * time.Millisecond} {
		time.Sleep(pause)
		for _, pid := range process.PIDs() {
			p := process.Inspect(pid)
			if p.State == process.Running && p.Start >= m.start() && (m.hasForked(p) || indexIn(gitDir, pid) != "") {
				heirs = append(heirs, p.Identity)
			}
		}
		if len(heirs) > 0 {
			break
		}
	}
	return heirs
}

// hasForked reports whether p may be a child that has yet to start its own program.
func (m Maker) hasForked(p process.Info) bool { return isGit(p.Name) && m.invocation.Matches(p.PID) }

// indexIn returns the name of a process's GIT_INDEX_FILE if that lies in gitDir, or else "".
func indexIn(gitDir string, pid int) string {
	_, settings := parseCommandLine(nil, process.Environ(pid))
	index := settings["GIT_INDEX_FILE"]
	if index == "" {
		return ""
	}
	if !filepath.IsAbs(index) {
		cwd, _ := process.Cwd(pid)
		index = filepath.Join(cwd, index)
	}
	theirs, _ := os.Stat(process.Root(pid) + filepath.Dir(index))
	ours, _ := os.Stat(gitDir)
	if !os.SameFile(theirs, ours) {
		return ""
	}
	return filepath.Base(index)
}
