//go:build !linux

package presence

import (
	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// Only Linux has containers, so elsewhere nobody is ever present.

// Lock is never taken.
type Lock struct{}

// Own is 0.
func Own() ID { return 0 }

// EndsNamespace is false.
func EndsNamespace() bool { return false }

// InFolder returns nil.
func InFolder(*dirfd.Dir) *Lock { return nil }

// OnPath returns nil.
func OnPath(string, Scope, func(*dirfd.Dir) bool) Locks { return nil }

// Release does nothing.
func (*Lock) Release() {}

// Abandon does nothing.
func (*Lock) Abandon() {}

// Look finds nobody.
func Look(*dirfd.Dir, string) leases.Siblings { return leases.NoSibling }

// MarkVolumes does nothing.
func MarkVolumes(func(*dirfd.Dir) bool) {}

// Volume is 0.
func Volume(*dirfd.Dir, string) uint64 { return 0 }

// FateByFolder is Unknown.
func FateByFolder(ID, uint64, *dirfd.Dir) Fate { return Unknown }

// FateByVolume is Unknown.
func FateByVolume(ID, uint64, *dirfd.Dir, string) Fate { return Unknown }

// Claim does nothing.
func (*Lock) Claim(string) (release func()) { return func() {} }

// Claimed is false.
func Claimed(*dirfd.Dir, string) bool { return false }
