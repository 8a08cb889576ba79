package events

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/leasereap/leasereap/leases/system"
)

// FileAccess says who may read an event file.
type FileAccess struct {
	// Mode holds the permission bits. The umask does not apply.
	Mode fs.FileMode
	// GID is the file's group, or -1 to leave that to the system.
	GID int
}

// create makes the file and its folders if they are missing. It sets the mode and group
// under a temporary name, as a log shipper may open the file the moment that it appears.
func (a *FileAccess) create(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := a.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".leasereap-events-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := a.apply(draft, a.Mode); err != nil {
		return err
	}
	_ = os.Link(draft.Name(), path) // if it fails, the open that follows makes the file
	return nil
}

// makeFolder makes any missing folders, and lets whoever may read the file list them.
func (a *FileAccess) makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := a.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := system.MkdirAll(path, 0o700); err != nil {
		return err
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	made, err := dir.Stat()
	if err == nil {
		readers := a.Mode & 0o044
		err = a.apply(dir, made.Mode()&fs.ModeSetgid|0o700|readers|readers>>2)
	}
	if err != nil {
		_ = os.Remove(path) // or the next try would find it, and never set its access
	}
	return err
}

// apply sets the group before the mode, so that the wrong group never has access.
func (a *FileAccess) apply(file *os.File, mode fs.FileMode) error {
	if err := file.Chown(-1, a.GID); err != nil {
		return err
	}
	return file.Chmod(mode)
}

// applyAt sets the open file's access, but only if path itself is that regular file: not
// a link, a FIFO or a device.
func (a *FileAccess) applyAt(path string, file *os.File, opened fs.FileInfo) error {
	if named, err := os.Lstat(path); err != nil || !os.SameFile(named, opened) || !opened.Mode().IsRegular() {
		return nil
	}
	err := a.apply(file, a.Mode)
	if errors.Is(err, fs.ErrPermission) && opened.Mode().Perm() == a.Mode { // another user has made it, as logrotate does
		return nil
	}
	return err
}
