//go:build unix

package child

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/leases/system"
)

// inherit makes a copy of file that the next child inherits, and returns its number, or
// 0 for a nil file. ExtraFiles would overwrite descriptors that the user passed.
func inherit(_ *exec.Cmd, file *os.File) (fd uintptr, closeCopy func(), err error) {
	if file == nil {
		return 0, func() {}, nil
	}
	copied, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD, 10) // leave 3 to 9 to shell scripts
	return uintptr(copied), func() { unix.Close(copied) }, os.NewSyscallError("fcntl", err)
}

// execProgram replaces this process with the program.
func execProgram(program string, argv []string) error {
	err := execve(program, argv)
	if errors.Is(err, syscall.ENOEXEC) {
		_ = execve(shell, asScript(program, argv))
	}
	return cannotRun(fmt.Errorf("%s: %w", program, err))
}

func execve(program string, argv []string) error {
	command := system.Adapt(&exec.Cmd{Path: program, Args: argv, Env: os.Environ()})
	if command.Err != nil {
		return errors.Unwrap(command.Err) // the caller names the program
	}
	return syscall.Exec(command.Path, command.Args, command.Env)
}
