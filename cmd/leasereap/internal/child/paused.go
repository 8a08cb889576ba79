package child

import (
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/leasereap/leasereap/leases/system"
)

// pausedChild is the command's process, started before the lease is taken and paused
// until then. The lease can then name it from the start, and killing hold at any
// moment never leaves a running command that the lease does not name.
type pausedChild struct {
	process *os.Process
	// child is our direct child: the lock holder if there is one, or else the command.
	child *exec.Cmd
	// reports is the pipe from the lock holder, or nil if there is no lock holder.
	reports, resumePipe *os.File
	locked, waited      bool
	left                bool // the lease is left to the command's descendants
}

func (p *pausedChild) start(lock *os.File, program string, argv []string) (pid int, err error) {
	self, err := system.Executable()
	if err != nil {
		return 0, err
	}
	readEnd, pipe, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer readEnd.Close()
	p.resumePipe, p.locked = pipe, lock != nil
	child := &exec.Cmd{Path: self, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	resumeFD, closeCopy, err := inherit(child, readEnd)
	if err != nil {
		return 0, err
	}
	defer closeCopy()
	child.Args = slices.Concat([]string{self, pausedChildCommand, fmt.Sprint(resumeFD), program}, argv)
	if err := p.startChild(child, lock); err != nil {
		return 0, err
	}
	return p.process.Pid, nil
}

// startDirectly makes the command our own child.
func (p *pausedChild) startDirectly(child *exec.Cmd, lock *os.File) error {
	_, closeCopy, err := inherit(child, lock)
	if err != nil {
		return err
	}
	defer closeCopy()
	if err = system.Adapt(child).Start(); err == nil {
		p.child, p.process = child, child.Process
	}
	return err
}

func (p *pausedChild) resume() { _, _ = p.resumePipe.Write([]byte{1}) } // if the child has died, wait reports it

func (p *pausedChild) wait() ExitError {
	p.waited = true
	if p.reports != nil {
		return p.readExit()
	}
	return exitOf(p.child)
}

// awaitDescendantsIfUnlocked waits for the command's descendants if the lease has no
// lock, as on a network filesystem. Such a lease ends when we exit.
func (p *pausedChild) awaitDescendantsIfUnlocked() {
	if !p.locked {
		_ = p.child.Wait()
	}
}

// close ends the helper processes. A child that was never resumed exits when its
// pipe closes.
func (p *pausedChild) close() {
	p.resumePipe.Close()
	if p.process != nil && !p.waited {
		_ = p.wait()
	}
	if p.child != nil && !p.left {
		_ = p.child.Process.Kill()
		_ = p.child.Wait()
	}
}

// runPaused is the paused child's main function: __paused-child FD PROGRAM ARGV... It waits
// for a byte on FD, and then becomes the command.
func runPaused(args []string) error {
	var fd uintptr
	if _, err := fmt.Sscan(args[0], &fd); err != nil || len(args) < 3 {
		return fmt.Errorf("%s: %w", pausedChildCommand, ErrHelperArguments)
	}
	EndQuietlyOnSignals()
	pipe := os.NewFile(fd, "resume pipe")
	if n, _ := pipe.Read(make([]byte, 1)); n == 0 {
		return ErrNotResumed
	}
	pipe.Close()
	return execProgram(args[1], args[2:])
}
