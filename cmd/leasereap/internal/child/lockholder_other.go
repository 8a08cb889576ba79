//go:build !linux

package child

import (
	"os"
	"os/exec"
)

// Only Linux lets a process adopt its descendants, so only Linux has a lock holder.

func (p *pausedChild) startChild(child *exec.Cmd, lock *os.File) error {
	return p.startDirectly(child, lock)
}

func (p *pausedChild) readExit() ExitError { return exitOf(p.child) }
