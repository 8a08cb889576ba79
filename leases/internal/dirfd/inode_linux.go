package dirfd

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// HoldInode keeps an entry's inode number from being used again, until the file is closed. To
// other programs it does not count as an open.
func (d *Dir) HoldInode(name string) (*os.File, Info, error) {
	fd, err := d.open(name, unix.O_PATH)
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

// InUpperLayer reports whether a path with no links lies in the upper folder of an overlay. A
// socket that is bound through the overlay looks unbound from there.
func InUpperLayer(path string) bool {
	overlays, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("overlay"))
	return slices.ContainsFunc(overlays, func(m *mountinfo.Info) bool {
		_, upper, found := strings.Cut(m.VFSOptions, "upperdir=")
		upper, _, _ = strings.Cut(upper, ",")
		return found && strings.HasPrefix(path+"/", filepath.Clean(upper)+"/")
	})
}
