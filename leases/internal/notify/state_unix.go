//go:build unix

package notify

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// folderState changes when an entry comes or goes. The zero value differs from every look.
type folderState struct {
	device, inode uint64
	modified      time.Time
}

func lookAt(dir string) (folderState, error) {
	var st unix.Stat_t
	err := unix.Stat(dir, &st)
	return folderState{uint64(st.Dev), st.Ino, time.Unix(st.Mtim.Unix())}, os.NewSyscallError("stat", err) //nolint:unconvert,nolintlint // Dev is narrower on macOS
}

// settled returns the zero state while a further change could leave the same mtime.
func (s folderState) settled() folderState {
	if time.Since(s.modified).Abs() < 2*time.Second {
		return folderState{}
	}
	return s
}
