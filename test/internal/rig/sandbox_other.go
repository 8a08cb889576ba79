//go:build !linux

package rig

import (
	"os"
	"os/exec"
	"testing"
)

// Sandbox is where a process runs. Only Linux offers a choice.
type Sandbox struct{}

func (Sandbox) command(_ testing.TB, env []string, path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env = env
	return cmd
}

func self() string {
	path, err := os.Executable()
	if err != nil {
		return os.Args[0]
	}
	return path
}
