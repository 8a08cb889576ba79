package rig

import (
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/windows"
)

// interruptRead makes a read fail, if one is under way. Close would not do: it
// misses a read that is just beginning, and then waits for that read for ever.
func interruptRead(pipe *os.File) {
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(handle uintptr) { _ = windows.CancelIoEx(windows.Handle(handle), nil) })
	}
}

func leadGroup(*exec.Cmd) {}

// reservePID keeps a process's pid from being given out again until the test ends.
// Windows would otherwise reuse it within seconds, for another test's process.
func reservePID(t testing.TB, pid int) {
	t.Helper()
	process, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
	Must(t, err)
	t.Cleanup(func() { Must(t, windows.CloseHandle(process)) })
}
