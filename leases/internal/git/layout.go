// Package git knows which files are git's locks, and which processes may own one.
package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// ownFolders are those of a git directory in which git takes locks. A bare repository
// may also hold its user's worktrees.
var ownFolders = []string{"info", "logs", "objects", "rebase-apply", "rebase-merge", "refs", "reftable", "sequencer"}

// IsLock reports whether an absolute path is that of a lock of git's, which names no owner.
func IsLock(path string) bool {
	name := filepath.Base(path)
	return name == "index.lock" || HasLockName(name) && LocksIn(filepath.Dir(path))
}

// HasLockName leaves out the file in which git can name a lock's owner.
func HasLockName(name string) bool {
	return strings.HasSuffix(name, ".lock") && !strings.HasSuffix(name, "~pid.lock")
}

// LocksIn reports whether git takes locks in a folder.
func LocksIn(folder string) bool {
	for below, dir := "", folder; dir != below; below, dir = dir, filepath.Dir(dir) {
		if filepath.Base(dir) == ".git" {
			return true
		}
		if below == "" || slices.Contains(ownFolders, filepath.Base(below)) {
			if _, ok := directoryAt("", dir); ok {
				return true
			}
		}
	}
	return false
}

// Follow gives the path that git means by one through a .git file, which a linked worktree
// and a submodule have in place of the folder. Any other path stays as it is.
func Follow(path string) string {
	top, rest, ok := strings.Cut(filepath.ToSlash(path), "/.git/")
	if !ok {
		return path
	}
	top, _ = dirfd.Resolve(filepath.FromSlash(top + "/")) // the file may hold a relative path
	own, ok := pointer("", top, ".git", "gitdir:")
	if !ok || top == "" {
		return path
	}
	if common, ok := pointer("", own, "commondir", ""); ok && isCommon(rest) {
		return filepath.Join(common, rest)
	}
	return filepath.Join(own, rest)
}

// isCommon reports whether all worktrees share the file at this path in a git directory.
// See gitrepository-layout(5).
func isCommon(path string) bool {
	under := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(strings.TrimSuffix(path, ".lock")+"/", name+"/") })
	}
	return under("config", "gc.pid", "gc.log", "info", "logs/refs", "objects", "packed-refs", "refs", "shallow", "worktrees") &&
		!under("info/sparse-checkout", "refs/bisect", "refs/rewritten", "refs/worktree")
}

// directory is a worktree's own git directory, and the one that all worktrees share.
type directory struct{ own, common os.FileInfo }

// The functions below take paths as a process sees them, and the root under which we reach those.

// directoryAbove finds the git directory as git does from its working folder.
func directoryAbove(root, path string) (directory, bool) {
	for below := ""; path != below; below, path = path, filepath.Dir(path) {
		dotGit, ok := pointer(root, path, ".git", "gitdir:")
		if !ok {
			dotGit = filepath.Join(path, ".git")
		}
		for _, dir := range []string{dotGit, path} {
			if found, ok := directoryAt(root, dir); ok {
				return found, true
			}
		}
	}
	return directory{}, false
}

func directoryAt(root, dir string) (found directory, ok bool) {
	if _, err := os.Lstat(root + filepath.Join(dir, "HEAD")); err != nil {
		return found, false
	}
	common, ok := pointer(root, dir, "commondir", "")
	if !ok {
		common = dir
	}
	_, err := os.Lstat(root + filepath.Join(common, "objects"))
	found.own, _ = os.Stat(root + dir)
	found.common, _ = os.Stat(root + common)
	return found, err == nil
}

// pointer returns the path that a small regular file in dir holds. It never waits for a FIFO.
func pointer(root, dir, name, prefix string) (target string, ok bool) {
	text, ok := dirfd.ReadSmall(root+filepath.Join(dir, name), 4096)
	target = strings.TrimSpace(strings.TrimPrefix(string(text), prefix))
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	return target, ok
}
