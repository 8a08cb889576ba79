package suite

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// Trapped are the signals that the step "trap" reports.
var Trapped = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGVTALRM}

func init() {
	HelperSteps["group"] = func(string) error { _, err := fmt.Println(unix.Getpgrp()); return err }
	HelperSteps["trap"] = trapSignals
	HelperSteps["drop-inherited"] = dropInherited
	HelperSteps["write-to"] = func(arg string) error {
		fd, _ := strconv.Atoi(arg)
		_, err := unix.Write(fd, []byte(arg))
		return err
	}
	HelperSteps["detach"] = func(string) error { return ChildHelper("pid", "stay").Start() }
	HelperSteps["orphan"] = func(string) error { return ChildHelper("detach").Run() }
}

// ChildHelper is a helper that is not yet started.
func ChildHelper(script ...string) *exec.Cmd {
	line := HelperCommand(script...)
	child := exec.Command(line[0], line[1:]...)
	child.Stdin, child.Stdout = os.Stdin, os.Stdout
	return child
}

// trapSignals prints each signal that comes.
func trapSignals(string) error {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, Trapped...)
	go func() {
		for sig := range signals {
			fmt.Println(sig)
		}
	}()
	return nil
}

// dropInherited closes what came through exec, as a daemon does. The runtime's
// own descriptors are close-on-exec.
func dropInherited(string) error {
	err := errors.New("no descriptor was inherited")
	for fd := 3; fd < 256; fd++ {
		if flags, bad := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); bad == nil && flags&unix.FD_CLOEXEC == 0 {
			err = unix.Close(fd)
		}
	}
	return err
}

// Contained returns a CLI whose commands each run in a new container.
func Contained(t *testing.T) *rig.CLI {
	t.Helper()
	cli := rig.NewCLI(t)
	cli.Sandbox = rig.Sandbox{Container: true}
	return cli
}

// ChildrenOf includes zombies.
func ChildrenOf(pid int) (children []int) {
	files, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range files {
		if status, _ := os.ReadFile(file); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			child, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			children = append(children, child)
		}
	}
	return children
}

// InShell runs its arguments as a child. A last command could take the shell's place.
var InShell = []string{"/bin/sh", "-c", `"$@"; exit $?`, "sh"}
