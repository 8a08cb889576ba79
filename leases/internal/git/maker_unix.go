//go:build unix

package git

import (
	"path/filepath"
	"strings"

	"github.com/leasereap/leasereap/watcher/process"
)

// FindMaker looks for the git that has made a lock, and still has it open. It gives up once
// stillThere is false. The caller keeps the lock's inode number from being used again.
//
// Only its maker opens a lock for both reading and writing. libgit2 and JGit open theirs
// write-only, and may live on long after they have dropped one.
func FindMaker(name string, id process.FileID, stillThere func() bool) (maker Maker, found bool) {
	tried := 0
	for pid := range process.NewestFirst {
		tried++
		if tried%32 == 0 && !stillThere() {
			break
		}
		git, ok := runningGit(pid)
		if !ok || !process.HasOpenToUpdate(pid, name, id) {
			continue
		}
		// A new child has its parent's descriptors until it starts its own program.
		parent, parentIsGit := runningGit(git.Parent)
		if parentIsGit && process.HasOpenToUpdate(parent.PID, name, id) {
			git = parent
			parent, parentIsGit = runningGit(git.Parent)
		}
		maker = Maker{Gits: []process.Identity{git.Identity}, invocation: process.InvocationOf(git.PID)}
		if parentIsGit {
			maker.Gits = append(maker.Gits, parent.Identity)
		}
		return maker, process.Inspect(git.PID).Identity == git.Identity
	}
	return maker, false
}

// runningGit goes by the executable, as any script may be called git. It is false for a
// thread, whose end says nothing of its process.
func runningGit(pid int) (process.Info, bool) {
	if !isGit(filepath.Base(strings.TrimSuffix(process.Program(pid), " (deleted)"))) {
		return process.Info{}, false
	}
	info := process.Inspect(pid)
	return info, info.State == process.Running
}
