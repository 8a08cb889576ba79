package records

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/internal/recognise"
	"github.com/leasereap/leasereap/leases/internal/source"
)

// DefaultRoots returns the projects, the home folder's hidden entries, the folders in
// which programs keep their state, and our own entries in the runtime and temporary folders.
func DefaultRoots(projects []string) []string {
	roots := slices.Clone(projects)
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "APPDATA", "LOCALAPPDATA"} {
		roots = append(roots, os.Getenv(name))
	}
	if home, err := os.UserHomeDir(); err == nil {
		for _, state := range []string{"Library/Application Support", "Library/Caches", "Library/R", "R", "snap"} {
			roots = append(roots, filepath.Join(home, state))
		}
		entries, _ := os.ReadDir(home)
		for _, entry := range entries {
			if name := entry.Name(); strings.HasPrefix(name, ".") && !isSkipped(home, name) && (entry.IsDir() || recognise.MayBeRecord(name)) {
				roots = append(roots, filepath.Join(home, name))
			}
		}
	}
	mounts := mountPoints() // such as the desktop's network folders
	for _, shared := range []string{os.Getenv("XDG_RUNTIME_DIR"), os.TempDir()} {
		entries, _ := os.ReadDir(shared)
		for _, entry := range entries {
			worthALook := entry.IsDir() && !isSkipped(shared, entry.Name()) || entry.Type() == fs.ModeSocket || recognise.MayBeRecord(entry.Name())
			if worthALook && !mounts[filepath.Join(shared, entry.Name())] && isOurs(entry) {
				roots = append(roots, filepath.Join(shared, entry.Name()))
			}
		}
	}
	return slices.DeleteFunc(roots, func(root string) bool {
		_, err := os.Lstat(root)
		return err != nil || !filepath.IsAbs(root)
	})
}

// resolveRoot gives an absolute path without links, except that a link which leads to
// no folder stays: it may be a record.
func resolveRoot(root string) (string, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(root); err == nil && info.IsDir() {
		return source.Resolve(root), nil
	}
	_, err = os.Lstat(root)
	return resolveParent(root), err
}

func resolveParent(path string) string {
	return filepath.Join(source.Resolve(filepath.Dir(path)), filepath.Base(path))
}

// within reports whether path is the folder, or lies below it.
func within(folder, path string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(folder[len(folder)-1]))
}
