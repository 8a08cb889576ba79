package presence

import (
	"iter"
	"math"
	"path/filepath"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// Look finds the sidecars of other containers that have announced themselves for a folder, by a
// lock on it or on a folder above. path is the folder's path, with links resolved.
func Look(dir *dirfd.Dir, path string) (found leases.Siblings) {
	for above, relative := range upwards(dir, path) {
		if !above.MayBeLocked(0, math.MaxInt64) {
			continue
		}
		found = max(found, siblingsAt(above, placeOf(relative, Folder)))
		for ; relative != "."; relative = filepath.Dir(relative) {
			found = max(found, siblingsAt(above, placeOf(relative, Tree)))
		}
		found = max(found, siblingsAt(above, placeOf(".", Tree)))
	}
	return found
}

func siblingsAt(dir *dirfd.Dir, p place) leases.Siblings {
	locked := func(endsNamespace bool) bool {
		first, own := offset(p, endsNamespace, 0), offset(p, endsNamespace, Own())
		return dir.MayBeLocked(first, own) || dir.MayBeLocked(own+1, first+1<<idBits)
	}
	switch {
	case !dir.MayBeLocked(offset(p, false, 0), offset(p+1, false, 0)):
		return leases.NoSibling
	case locked(false):
		return leases.LastingSibling
	case locked(true):
		return leases.Sibling
	default:
		return leases.NoSibling
	}
}

// upwards yields a folder and those above it on its filesystem, each with the path
// from there to the folder.
func upwards(dir *dirfd.Dir, path string) iter.Seq2[*dirfd.Dir, string] {
	return func(yield func(*dirfd.Dir, string) bool) {
		first, _ := dir.Info()
		for relative := "."; yield(dir, relative) && path != filepath.Dir(path); path = filepath.Dir(path) {
			parent, err := dir.Parent()
			if err != nil {
				return
			}
			defer parent.Close()
			if info, err := parent.Info(); err != nil || info.ID.Device != first.ID.Device {
				return
			}
			dir, relative = parent, filepath.Join(filepath.Base(path), relative)
		}
	}
}

func inodeOf(dir *dirfd.Dir) uint64 {
	info, _ := dir.Info()
	return info.ID.Inode
}

// Volume returns the inode of the folder at or above dir that MarkVolumes has locked for
// our namespace, or 0 if there is none.
func Volume(dir *dirfd.Dir, path string) uint64 {
	for above := range upwards(dir, path) {
		if at := offset(notEnded, true, Own()); above.MayBeLocked(at, at+1) {
			return inodeOf(above)
		}
	}
	return 0
}

// FateByFolder tells whether a namespace has ended, by testing the lock that its sidecar
// took with InFolder. Use it only if that sidecar's exit ends the namespace. inode is
// the folder that it locked; the fate is Unknown if dir is another.
func FateByFolder(id ID, inode uint64, dir *dirfd.Dir) Fate {
	if inodeOf(dir) != inode {
		return Unknown
	}
	return fate(id, dir, theFolder)
}

// FateByVolume is FateByFolder for the lock of MarkVolumes. The fate is Unknown unless
// the folder with that inode is at or above dir.
func FateByVolume(id ID, inode uint64, dir *dirfd.Dir, path string) Fate {
	for above := range upwards(dir, path) {
		if inodeOf(above) == inode {
			return fate(id, above, notEnded)
		}
	}
	return Unknown
}

func fate(id ID, dir *dirfd.Dir, p place) Fate {
	switch at := offset(p, true, id); {
	case id <= 0 || id >= 1<<idBits:
		return Unknown
	case dir.MayBeLocked(at, at+1):
		return Running
	default:
		return Ended
	}
}
