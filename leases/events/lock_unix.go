//go:build unix

package events

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// lockForRotation locks the file, since two rotations at once would overwrite each
// other's files. ok is false if another process is rotating it. done closes the file.
func lockForRotation(f *os.File) (done func(), ok bool) {
	err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	return func() { f.Close() }, !errors.Is(err, unix.EWOULDBLOCK)
}
