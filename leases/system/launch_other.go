//go:build !android

package system

import (
	"os"
	"os/exec"
)

// Args returns this program's arguments, without its name.
func Args() []string { return os.Args[1:] }

// Executable returns the path of this program.
func Executable() (string, error) { return os.Executable() }

// Adapt returns the command as it is.
func Adapt(command *exec.Cmd) *exec.Cmd { return command }

func inPrefix(path string) string { return path }
