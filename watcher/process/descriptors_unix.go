//go:build unix

package process

import (
	"math"
	"sync"

	"golang.org/x/sys/unix"
)

// LastingDescriptors returns the number below which a descriptor may be kept open for
// long. The rest stay free for brief work. The kernel gives out the lowest free number, so no count is needed.
var LastingDescriptors = sync.OnceValue(func() int {
	limit := unix.Rlimit{Cur: math.MaxInt32}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it fails only for a bad argument
	all := int(min(limit.Cur, math.MaxInt32))
	return all - min(all/2, 256)
})
