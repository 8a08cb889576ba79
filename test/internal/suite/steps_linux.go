package suite

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// HookOf is a source's line for a hook, with further keys.
func HookOf(command []string, more string) string {
	return fmt.Sprintf("hook = { command = ['%s']%s }", strings.Join(command, "', '"), more)
}

// UnknownInUse is the event on a dead record whose file is open.
const UnknownInUse = "lease-unknown lock-held"

func init() {
	lockWith := func(lock func(fd int) error) func(string) error {
		return func(path string) error {
			fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT, 0o644)
			if err != nil {
				return err
			}
			fmt.Println("opened")
			if err := lock(fd); err != nil {
				return err
			}
			_, err = unix.Pwrite(fd, fmt.Appendf(nil, "%10d\n", os.Getpid()), 0)
			fmt.Println("locked")
			return err
		}
	}
	HelperSteps["flock"] = lockWith(func(fd int) error { return unix.Flock(fd, unix.LOCK_EX) })
	HelperSteps["fcntl"] = lockWith(func(fd int) error {
		return unix.FcntlFlock(uintptr(fd), unix.F_SETLKW, &unix.Flock_t{Type: unix.F_WRLCK})
	})
}

// In these tests the owner lives where leasereap cannot see it, or under another pid or start than it seems to.

// IdleTime is long enough for a process to count as idle.
const IdleTime = 2 * time.Second
