//go:build unix

// Package descriptors keeps some of the process's descriptors free for work that needs
// them only for a moment.
package descriptors

import (
	"math"
	"sync"

	"golang.org/x/sys/unix"
)

// Lasting returns the number below which a descriptor may be kept open for long. The
// kernel gives out the lowest free number, so no count is needed.
var Lasting = sync.OnceValue(func() int {
	limit := unix.Rlimit{Cur: math.MaxInt32}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it fails only for a bad argument
	all := int(min(limit.Cur, math.MaxInt32))
	return all - min(all/2, 256)
})
