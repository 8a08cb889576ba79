package store

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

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

// Obstacle says what lies beside or in a record that keeps it from being removed, or "".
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
	return ""
}

// OtherFiles says what a directory holds that Delete would leave, or "".
func (f *Folder) OtherFiles(e Entry) string {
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

// SetAside frees a directory's name, under its guard, and keeps all that it holds. It returns the
// new name, which no program or pattern takes for a lock.
func (f *Folder) SetAside(e Entry, waited time.Duration) (string, error) {
	g, err := f.takeGuard(e.Format, e.Name, waited)
	if err != nil {
		return "", err
	}
	defer g.drop()
	if err := f.Check(e); err != nil {
		return "", err
	}
	name := time.Now().Format("20060102-150405-") + strings.ReplaceAll(e.Name, ".", "-") + "-set-aside"
	return name, f.Dir.Rename(e.Name, name)
}
