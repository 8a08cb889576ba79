package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// gate starts the command's process before the lease is taken, and keeps it from
// running until then. So the lease names that process from its first instant, and
// there is no moment at which killing us leaves the command unaccounted for.
type gate struct {
	command, keeper *exec.Cmd
	latch           *os.File
}

func (g *gate) start(lock *os.File, program string, argv []string) (pid int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	waiting, latch, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer waiting.Close()
	g.latch = latch
	command := exec.Command(self)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	err = startInheriting(command, waiting, lock, func(fd uintptr) {
		command.Args = append([]string{self, "__gate", fmt.Sprint(fd), program}, argv...)
	})
	if err != nil {
		return 0, err
	}
	g.command = command
	g.keeper, err = startKeeper(self, lock, command.Process.Pid)
	return command.Process.Pid, err
}

func (g *gate) open() { _, _ = g.latch.Write([]byte{1}) } // if it has died, Wait will say how

// close ends the helpers. A gate that was never opened exits when its latch closes.
func (g *gate) close() {
	g.latch.Close()
	if g.command != nil && g.command.ProcessState == nil {
		_ = g.command.Wait()
	}
	if g.keeper != nil {
		_ = g.keeper.Process.Kill()
		_ = g.keeper.Wait()
	}
}

// passGate is the gated process: __gate FD PROGRAM ARGV...
func passGate(args []string) error {
	var fd uintptr
	if _, err := fmt.Sscan(args[0], &fd); err != nil || len(args) < 3 {
		return usage(errors.New("__gate is for hold alone"))
	}
	latch := os.NewFile(fd, "gate")
	if n, _ := latch.Read(make([]byte, 1)); n == 0 {
		return exitError{code: exitBusy}
	}
	latch.Close()
	return become(args[1], args[2:])
}
