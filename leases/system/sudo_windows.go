package system

import "io/fs"

// ownerOf is never asked, as Windows has no root.
func ownerOf(fs.FileInfo) owner { return owner{} }
