// Package state keeps notes on owners, and the projects, from one run to the next. Losing
// one only weakens what we know, so every failure here is silent.
package state

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/system"
)

// MaxSize is the size of the largest file that is read.
const MaxSize = 64 << 10

// Folder is one folder of files, by its path. The empty Folder keeps nothing.
type Folder string

// Find returns our folder of that name, which need not exist yet.
func Find(name string) Folder {
	base := os.Getenv("XDG_STATE_HOME")
	if runtime.GOOS == "windows" {
		base = os.Getenv("LOCALAPPDATA")
	}
	named := filepath.IsAbs(base)
	if !named {
		home, _ := os.UserHomeDir()
		base = filepath.Join(home, ".local", "state")
	}
	path := filepath.Join(base, "leasereap", name)
	for existing := path; filepath.IsAbs(path) && existing != filepath.Dir(existing); existing = filepath.Dir(existing) {
		dir, err := dirfd.Open(existing)
		if err != nil {
			continue
		}
		defer dir.Close()
		// A network filesystem that hangs would hold up every folder. In another user's
		// home, that user could not write to the folders that we would make.
		info, _ := dir.Info()
		if dir.Remote() || !named && !info.Mine || system.IsHomeUser(int(info.UID)) {
			return ""
		}
		return Folder(path)
	}
	return ""
}

// open calls use only if no other user can have written in the folder.
func (f Folder) open(use func(*dirfd.Dir)) {
	if f == "" {
		return
	}
	dir, err := dirfd.Open(string(f))
	if err != nil {
		return
	}
	defer dir.Close()
	if info, err := dir.Info(); err == nil && info.Private {
		use(dir)
	}
}

func (f Folder) pathOf(name string) string { return string(f) + string(filepath.Separator) + name }

// Has is the one system call that a missing file costs.
func (f Folder) Has(name string) bool {
	if f == "" {
		return false
	}
	_, err := os.Lstat(f.pathOf(name))
	return err == nil
}

// Read returns nil for a file that is missing, too large, or open to another user's writes.
func (f Folder) Read(name string) (data []byte) {
	if f.Has(name) {
		f.open(func(dir *dirfd.Dir) { data = read(dir, name) })
	}
	return data
}

func read(dir *dirfd.Dir, name string) (data []byte) {
	file, err := dir.Open(name, dirfd.Read)
	if err != nil {
		return nil
	}
	defer file.Close()
	if file.Private && file.Size <= MaxSize {
		data, _ = file.Content()
	}
	return data
}

// Write neither syncs nor renames, so a reader has to refuse half a file.
func (f Folder) Write(name string, data []byte) {
	if f == "" || os.MkdirAll(string(f), 0o700) != nil {
		return
	}
	f.open(func(dir *dirfd.Dir) {
		_ = dir.Unlink(name)
		_ = dir.Create(name, data)
	})
}

// Touch sets a file's time to now.
func (f Folder) Touch(name string) {
	f.open(func(*dirfd.Dir) { _ = os.Chtimes(f.pathOf(name), time.Time{}, time.Now()) })
}

// Sync writes a file through to the disk.
func (f Folder) Sync(name string) {
	f.open(func(dir *dirfd.Dir) { _ = dir.Sync(name) })
}

// Delete deletes a file, if there is one.
func (f Folder) Delete(name string) {
	if f.Has(name) {
		f.open(func(dir *dirfd.Dir) { _ = dir.Unlink(name) })
	}
}

// Names returns the files' names, or nil if they cannot be listed.
func (f Folder) Names() (names map[string]bool) {
	if _, err := os.Lstat(string(f)); errors.Is(err, fs.ErrNotExist) {
		return map[string]bool{}
	}
	f.open(func(dir *dirfd.Dir) {
		names = map[string]bool{}
		for name, err := range dir.Names() {
			if err != nil {
				names = nil
				return
			}
			names[name] = true
		}
	})
	return names
}

// File is one entry of a Folder.
type File struct {
	Name    string
	Written time.Time
}

// List returns the files, the newest first.
func (f Folder) List() (files []File) {
	f.open(func(dir *dirfd.Dir) {
		for name, err := range dir.Names() {
			if err == nil {
				files = append(files, File{Name: name})
			}
		}
		for i := range files {
			info, _ := dir.Stat(files[i].Name)
			files[i].Written = info.ModTime
		}
	})
	slices.SortFunc(files, func(a, b File) int { return b.Written.Compare(a.Written) })
	return files
}

// NameFor returns the name of the file for a key: the first 16 bytes of its SHA-256.
func NameFor(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:16]) + ".json"
}
