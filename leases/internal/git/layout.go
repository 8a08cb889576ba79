// Package git knows which files are git's locks, and which processes may own one.
package git

import (
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/system"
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
	dotGit := filepath.FromSlash(top + "/.git")
	own, ok := Directory(dotGit)
	switch {
	case !ok || own == dotGit:
		return path
	case isCommon(rest):
		return filepath.Join(commonOf(own), rest)
	default:
		return filepath.Join(own, rest)
	}
}

// Repository returns the top of the working tree that has a folder, and the git directory that
// all its worktrees share.
func Repository(folder string) (top, common string, ok bool) {
	for below := ""; folder != below; below, folder = folder, filepath.Dir(folder) {
		if own, ok := Directory(filepath.Join(folder, ".git")); ok {
			return folder, commonOf(own), true
		}
	}
	return "", "", false
}

// Directory returns the git directory that an entry named .git is, or points to.
func Directory(dotGit string) (string, bool) {
	if info, err := os.Stat(dotGit); err != nil || info.IsDir() {
		return dotGit, err == nil
	}
	folder, _ := dirfd.Resolve(filepath.Dir(dotGit)) // the file may hold a relative path
	target, ok := pointer("", folder, filepath.Base(dotGit), "gitdir:")
	return target, ok && (!system.WouldPrompt(target) || system.WouldPrompt(folder))
}

func commonOf(own string) string {
	if common, ok := pointer("", own, "commondir", ""); ok {
		return common
	}
	return own
}

// CommitLocks returns the paths of the locks that a commit takes while it has the index.lock in gitDir.
func CommitLocks(gitDir string) []string {
	common := commonOf(gitDir)
	paths := []string{
		filepath.Join(gitDir, "HEAD.lock"), filepath.Join(gitDir, "AUTO_MERGE.lock"), filepath.Join(gitDir, "reftable", "tables.list.lock"),
		filepath.Join(common, "packed-refs.lock"), filepath.Join(common, "reftable", "tables.list.lock"),
	}
	head, _ := dirfd.ReadSmall(filepath.Join(gitDir, "HEAD"), 4096)
	if branch, ok := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: refs/"); ok && filepath.IsLocal(branch) {
		paths = append(paths, filepath.Join(common, "refs", branch+".lock"))
	}
	return paths
}

// LocksAround returns the locks that may have been left with this one: those of its own
// worktree, and those on what all worktrees share.
func LocksAround(lock string) (locks []string) {
	own := filepath.Dir(lock)
	for !isDirectory(own) {
		if own == filepath.Dir(own) {
			return nil
		}
		own = filepath.Dir(own)
	}
	common := commonOf(own)
	for _, dir := range slices.Compact([]string{own, common}) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if HasLockName(entry.Name()) && (dir == own || isCommon(entry.Name())) {
				locks = append(locks, filepath.Join(dir, entry.Name()))
			}
		}
	}
	for name := range FilesNearLocks(common) {
		if HasLockName(name) {
			locks = append(locks, filepath.Join(common, name))
		}
	}
	return locks
}

func isDirectory(dir string) bool {
	_, ok := directoryAt("", dir)
	return ok
}

// FilesNearLocks yields the files in those subfolders of a git directory where git takes locks
// that can block it. The paths are relative, with slashes.
func FilesNearLocks(gitDir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		more := true
		for _, top := range []string{"refs", "reftable", "info", "logs", "objects"} {
			_ = filepath.WalkDir(filepath.Join(gitDir, top), func(path string, entry fs.DirEntry, err error) error {
				switch name, _ := filepath.Rel(gitDir, path); {
				case !more:
					return fs.SkipAll
				case err == nil && entry.Type().IsRegular():
					more = yield(filepath.ToSlash(name))
				case err == nil && entry.IsDir() && top == "objects" && name != top:
					return fs.SkipDir
				}
				return nil
			})
		}
	}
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
