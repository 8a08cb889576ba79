package system

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// On some systems sudo keeps HOME, so root makes files in the user's home. This file
// hands them over to that user, who could otherwise neither use nor delete them.

// MkdirAll is os.MkdirAll, with HandOver for each folder that it makes.
func MkdirAll(path string, mode fs.FileMode) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return os.MkdirAll(path, mode)
	}
	if err := MkdirAll(filepath.Dir(path), mode); err != nil {
		return err
	}
	if err := os.MkdirAll(path, mode); err != nil {
		return err
	}
	HandOver(path)
	return nil
}

// HandOver gives a file or folder that root has just made to the owner of HOME, if its parent
// folder is theirs. If that fails, as without CAP_CHOWN, it stays root's and still works.
func HandOver(path string) {
	user, ok := homeUser()
	if !ok {
		return
	}
	// The user could replace any folder in the path, so check the parent after opening it.
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return
	}
	defer folder.Close()
	if info, err := folder.Stat("."); err == nil && ownerOf(info).uid == user.uid {
		_ = folder.Lchown(filepath.Base(path), user.uid, user.gid)
	}
}

// IsHomeUser reports whether we are root, and the home folder belongs to this other user.
func IsHomeUser(uid int) bool {
	user, ok := homeUser()
	return ok && user.uid == uid
}

type owner struct{ uid, gid int }

func homeUser() (owner, bool) {
	if os.Geteuid() != 0 {
		return owner{}, false
	}
	info, err := os.Stat(os.Getenv("HOME"))
	if err != nil {
		return owner{}, false
	}
	user := ownerOf(info)
	return user, user.uid != 0
}
