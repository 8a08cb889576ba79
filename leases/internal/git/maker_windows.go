//go:build !linux

package git

import "github.com/leasereap/leasereap/watcher/process"

// FindMaker finds none here, as we do not see who has a file open.
func FindMaker(string, process.FileID, func() bool) (Maker, bool) { return Maker{}, false }
