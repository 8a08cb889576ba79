package source

import (
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/leasereap/leasereap/leases/internal/git"
)

// A source of git's locks goes on from its own path, to the git directories of the repository's
// linked worktrees and submodules. It enters no other folder.

// gitRole is what a folder on that way is.
type gitRole uint8

const (
	named        gitRole = iota + 1 // the source's own path: a working tree or a bare repository
	gitDirectory                    // .git, or one in worktrees
	worktrees
	modules
	// submodule is a folder below modules. A submodule's name may have slashes, so only a HEAD
	// shows that it is a git directory.
	submodule
)

func (b Branch) gitChild(path string) Branch {
	child := Branch{Source: b.Source, Path: path, Pattern: "*", role: b.role}
	switch name := filepath.Base(path); {
	case b.role == worktrees, name == ".git":
		child.role = gitDirectory
	case b.Path == "":
	case b.role != modules && name == "worktrees":
		child.role = worktrees
	case b.role != modules && name == "modules":
		child.role = modules
	default:
		child.role = submodule
	}
	return child
}

// mayLeadToGit goes by the name alone. It runs for each file that git makes.
func (b Branch) mayLeadToGit(name string) bool {
	if b.role == named || b.role == gitDirectory {
		return name == "worktrees" || name == "modules" || name == ".git" && b.role == named
	}
	return !strings.HasSuffix(name, ".lock")
}

func (b Branch) leadsToGit(name string, kind fs.FileMode) bool {
	switch {
	case name == ".git":
		return true
	case kind != fs.ModeDir:
		return false
	case b.role == named:
		return b.hasHEAD()
	default:
		return b.role != submodule || name == "worktrees" || name == "modules" || !b.hasHEAD()
	}
}

func (b Branch) hasHEAD() bool { return exists(filepath.Join(b.Path, "HEAD")) }

// gitLocation does not wait for the HEAD of a git directory that is being made.
func (b Branch) gitLocation() (Location, bool) {
	dir, ok := git.Directory(b.Path)
	return Location{b.Source, dir, ""}, ok && (b.role == gitDirectory || b.role == submodule || b.role == named && b.hasHEAD())
}
