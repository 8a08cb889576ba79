//go:build unix

package dirfd

import (
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leasereap/leasereap/watcher/process"
)

// passReuse times what a pass over the open files took is how long it serves Ask. So passes
// take a twentieth of the time at most, however many records are asked about.
const passReuse = 20

var lastPass atomic.Pointer[process.OpenFiles]

// hasUser reports whether a descriptor other than f has the file open, or locked.
func (f File) hasUser(name string, mayReuse bool) bool {
	pass := lastPass.Load()
	if pass == nil || !mayReuse {
		began := time.Now()
		pass = process.ReadOpenFiles()
		lastPass.Store(pass)
		time.AfterFunc(passReuse*time.Since(began), func() { lastPass.CompareAndSwap(pass, nil) })
	}
	own := process.FileUser{PID: os.Getpid(), Descriptor: f.fd}
	return slices.ContainsFunc(pass.Users(name, f.ID), func(u process.FileUser) bool { return u != own })
}
