package presence

import (
	"slices"
	"strings"
	"sync"

	"github.com/moby/sys/mountinfo"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// localTypes are the filesystems that volumes are on. Opening another may hang.
var localTypes = []string{"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"}

var volumesMarked sync.Once

// MarkVolumes locks the top of each volume until we exit, to show that our namespace has
// not ended. Look ignores these locks. They are for leases that are claimed in a folder
// which no source covers.
func MarkVolumes(shared func(*dirfd.Dir) bool) {
	if !EndsNamespace() {
		return
	}
	volumesMarked.Do(func() {
		mounts, _ := mountinfo.GetMounts(nil)
		for _, m := range mounts {
			if !isVolume(m, mounts) {
				continue
			}
			if dir, err := dirfd.Open(m.Mountpoint); err == nil {
				if !dir.Remote() && shared(dir) {
					take(dir, notEnded, dir.Detach)
				}
				dir.Close()
			}
		}
	})
}

// isVolume reports whether to lock a mount: it must be local, writable, and outside
// /proc, /sys and /dev. A whole filesystem under a mount with propagation is left out,
// since our lock would make an unmount from outside the container fail.
func isVolume(m *mountinfo.Info, all []*mountinfo.Info) bool {
	top, _, _ := strings.Cut(m.Mountpoint[1:], "/")
	return slices.Contains(localTypes, m.FSType) && strings.HasPrefix(m.Options, "rw") && top != "proc" && top != "sys" && top != "dev" &&
		!slices.ContainsFunc(all, func(parent *mountinfo.Info) bool {
			return parent.ID == m.Parent && parent != m && parent.Optional != "" && m.Root == "/"
		})
}
