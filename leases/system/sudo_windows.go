package system

import "io/fs"

// ownerOf is never called, as Windows has no root.
func ownerOf(fs.FileInfo) owner { return owner{} }
