package dirfd

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

func hasOpenat2() bool { return false }

func openNoMount(dir int, name string, flags int) (int, error) {
	return openThenCompare(dir, name, flags)
}

func setLease(int, int) error { return errors.ErrUnsupported }

func sameMount(a, b int) (bool, error) {
	first, errA := stat(a, "")
	second, errB := stat(b, "")
	return first.ID.Device == second.ID.Device, errors.Join(errA, errB)
}

func renameNoReplace(dir int, from, to string) error {
	return unix.RenameatxNp(dir, from, dir, to, unix.RENAME_EXCL)
}

// Remote reports whether d is on a network or cross-OS filesystem, where other
// machines may write and their writes raise no event.
func (d *Dir) Remote() bool {
	var fs unix.Statfs_t
	if unix.Fstatfs(d.fd, &fs) != nil {
		return true
	}
	name := unix.ByteSliceToString(fs.Fstypename[:])
	return fs.Flags&unix.MNT_LOCAL == 0 || strings.Contains(name, "fuse") || strings.Contains(strings.ToLower(name), "virtio")
}

// OnOverlay is asked only in a Linux container.
func (*Dir) OnOverlay() bool { return false }

// OnRootMount is asked only in a Linux container.
func (*Dir) OnRootMount() bool { return false }

func openWithoutLinks(string, int) (int, error) { return -1, errors.ErrUnsupported }

// withoutAccess opens a file only to refer to it.
const withoutAccess = unix.O_EVTONLY | unix.O_NONBLOCK

// InUpperLayer is false, as there are no overlays here.
func InUpperLayer(string) bool { return false }
