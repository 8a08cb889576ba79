package main

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

var relayed = []os.Signal{os.Interrupt}

// signalCode gives the exit code for a signal that ends us before the command runs.
func signalCode(os.Signal) (code int, fatal bool) { return 130, true }

// relay has nothing to do: the console tells every process that is attached to it.
func relay(*os.Process, os.Signal) {}

// startInheriting starts command with pipe open in it, and tells setArgs its
// handle. A lock cannot be passed on: it belongs to the process that took it.
func startInheriting(command *exec.Cmd, pipe, _ *os.File, setArgs func(uintptr)) error {
	if err := windows.SetHandleInformation(windows.Handle(pipe.Fd()), windows.HANDLE_FLAG_INHERIT, windows.HANDLE_FLAG_INHERIT); err != nil {
		return os.NewSyscallError("SetHandleInformation", err)
	}
	command.SysProcAttr = &syscall.SysProcAttr{AdditionalInheritedHandles: []syscall.Handle{syscall.Handle(pipe.Fd())}}
	setArgs(pipe.Fd())
	return command.Start()
}

// become stands in for exec: this process lives for as long as the program does.
func become(program string, argv []string) error { return runForeground(program, argv, catchSignals()) }
