package store

import (
	"cmp"
	"path/filepath"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/git"
)

// NeverRemoved says which rule keeps the entry at path, by its name
// or by what lies beside it, or "". The path is absolute, and its folders are no links.
func NeverRemoved(path string) string {
	if why := RefusedPath(path); why != "" {
		return why
	} else if git.IsLock(path) {
		return GitsLock
	}
	dir, err := dirfd.Open(filepath.Dir(path))
	if err != nil {
		return ""
	}
	defer dir.Close()
	return refusedBeside(dir, path)
}

// Obstacle says what lies beside or in a record that keeps it from being removed whole, or "".
func (f *Folder) Obstacle(e Entry) string {
	if err := f.refuseForNeighbours(e); err != nil {
		return err.Error()
	}
	info, err := f.Dir.Stat(e.Name)
	if err == nil && info.Kind == dirfd.Special && !info.Socket {
		return "it is a FIFO or a device"
	}
	if info.Kind == dirfd.Symlink && e.Format.Kind != "symlink" {
		if target, err := filepath.EvalSymlinks(filepath.Join(f.Path, e.Name)); err == nil {
			return "it is only a link to " + target + "; ask about that"
		}
	}
	dir, err := f.Dir.Sub(e.Name)
	if err != nil {
		return "" // it is no directory
	}
	defer dir.Close()
	d := f.deletionOf(e.Format)
	for name, err := range dir.Names() {
		if err = cmp.Or(err, d.mayDelete(name)); err != nil {
			return err.Error()
		}
	}
	return ""
}
