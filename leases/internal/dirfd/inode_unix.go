//go:build unix

package dirfd

import (
	"os"

	"golang.org/x/sys/unix"
)

// HoldInode keeps an entry's inode number from being used again, until the file is closed. To
// other programs it does not count as an open.
func (d *Dir) HoldInode(name string) (*os.File, Info, error) {
	fd, err := d.open(name, withoutAccess)
	if err != nil {
		return nil, Info{}, err
	}
	info, err := stat(fd, "")
	if err != nil {
		unix.Close(fd)
		return nil, info, err
	}
	return os.NewFile(uintptr(fd), name), info, nil
}
