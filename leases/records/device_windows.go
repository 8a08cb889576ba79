package records

import (
	"io/fs"
)

// sameDevice is true of all folders: a mount point is a reparse point, which Go
// does not list as a folder.
func sameDevice(_, _ fs.FileInfo) bool { return true }

// isOurs holds for all in the temporary folder, which is the user's own.
func isOurs(fs.DirEntry) bool { return true }
