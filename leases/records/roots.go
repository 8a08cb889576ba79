package records

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/internal/recognise"
	"github.com/leasereap/leasereap/leases/internal/source"
)

// DefaultRoots returns the projects, the home folder's hidden entries, and the folders
// in which programs keep their state.
func DefaultRoots(projects []string) []string {
	roots := slices.Clone(projects)
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "APPDATA", "LOCALAPPDATA"} {
		roots = append(roots, os.Getenv(name))
	}
	if home, err := os.UserHomeDir(); err == nil {
		for _, state := range []string{"Library/Application Support", "Library/Caches", "snap"} {
			roots = append(roots, filepath.Join(home, state))
		}
		entries, _ := os.ReadDir(home)
		for _, entry := range entries {
			if name := entry.Name(); strings.HasPrefix(name, ".") && !isSkipped(home, name) && (entry.IsDir() || recognise.MayBeRecord(name)) {
				roots = append(roots, filepath.Join(home, name))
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
