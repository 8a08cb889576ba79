package git

import "github.com/leasereap/leasereap/watcher/process"

// FindMaker finds none here, as we do not see how a file was opened.
func FindMaker(string, process.FileID, func() bool) (Maker, bool) { return Maker{}, false }
