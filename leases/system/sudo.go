package system

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Some systems' sudo keeps HOME, and the user could neither use nor delete what root made there.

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

// HandOver gives an entry that root has just made to the home's user, if it lies in a folder
// of theirs. Where that fails, as without CAP_CHOWN, the entry stays root's and still works.
func HandOver(path string) {
	user, ok := homeUser()
	if !ok {
		return
	}
	// The user may swap any folder on the way, so we check the one that we have opened.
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
