package child

import (
	"errors"
	"os/exec"

	"golang.org/x/sys/unix"
)

// awaitExit waits for the command to exit, but does not reap it. If it died before we
// read its record, the zombie still shows that the pid belonged to this container.
func awaitExit(command *exec.Cmd) {
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, command.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil)
	}
}
