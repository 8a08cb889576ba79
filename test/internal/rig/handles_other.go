//go:build !windows

package rig

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func interruptRead(pipe *os.File) { _ = pipe.Close() }

// leadGroup makes a process fit for reservePID.
func leadGroup(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
}

// reservePID keeps a group leader's pid from being given out again until the test ends. The
// suite goes through all of 32,768 pids in under a minute. No kernel gives out the id of a
// process group, and a zombie is enough to keep the group.
func reservePID(t testing.TB, pid int) {
	t.Helper()
	member := exec.Command(self())
	member.Env, member.SysProcAttr = []string{roleEnv + "=owner"}, &syscall.SysProcAttr{Setpgid: true, Pgid: pid}
	Must(t, member.Start())
	_ = member.Process.Kill()
	t.Cleanup(func() { _ = member.Wait() })
}
