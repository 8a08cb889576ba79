//go:build !linux

package evidence

import "github.com/leasereap/leasereap/watcher/process"

// These matter only where there are containers.

func containerBoot(process.Machine) bool { return false }
func systemInit() bool                   { return false }
func procCoversAnother() bool            { return false }
