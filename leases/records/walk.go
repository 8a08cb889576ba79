package records

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Counts say how much of the trees a scan has seen.
type Counts struct {
	Entries int
	// Unreadable and Mounts are folders that were not entered.
	Unreadable, Mounts int
}

// skippedFolders are large, and hold installed or discarded files. A key is a name,
// or PARENT/NAME.
var skippedFolders = map[string]bool{
	"node_modules": true, "bower_components": true, ".pnpm-store": true, "pnpm/store": true, "_cacache": true, ".yarn/cache": true,
	"site-packages": true, "dist-packages": true, "__pycache__": true, ".venv": true, ".tox": true, ".mypy_cache": true,
	"vendor": true, "pkg/mod": true, "@v": true, "go-build": true, ".cargo/registry": true, ".rustup/toolchains": true,
	".m2/repository": true, ".Trash": true, "share/Trash": true,
}

func isSkipped(parent, name string) bool {
	parent = filepath.Base(parent)
	// Git has locks in objects itself, but none among the loose objects.
	return skippedFolders[name] || skippedFolders[parent+"/"+name] || parent == "objects" && len(name) == 2
}

// walker visits each entry below its roots once. It follows no link and crosses no mount.
type walker struct {
	Counts
	roots, mounts map[string]bool
	// visit returns true for a record, which is not entered.
	visit    func(path string, mode fs.FileMode) bool
	progress func(Counts)
}

func (w *walker) walkRoot(root string) {
	info, err := os.Lstat(root)
	w.Entries++
	if err == nil && !w.visit(root, info.Mode()) && info.IsDir() {
		w.walk(root, info)
	}
}

func (w *walker) walk(folder string, root fs.FileInfo) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.Unreadable++
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if w.roots[path] { // it has its own turn
			continue
		}
		w.Entries++
		if w.progress != nil && w.Entries%256 == 0 {
			w.progress(w.Counts)
		}
		switch {
		case entry.IsDir() && isSkipped(folder, entry.Name()):
		case w.mounts[path] || entry.IsDir() && onAnotherDevice(entry, root):
			w.Mounts++
		case !w.visit(path, entry.Type()) && entry.IsDir():
			w.walk(path, root)
		}
	}
}

func onAnotherDevice(entry fs.DirEntry, root fs.FileInfo) bool {
	info, err := entry.Info()
	return err == nil && !sameDevice(info, root)
}
