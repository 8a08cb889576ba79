package dirfd

import (
	"iter"
	"os"

	"golang.org/x/sys/unix"
)

// Names yields the names in d, and then an error if the listing was cut short. unix.ReadDirent
// finds its place by counting here, and so skips entries while we delete.
func (d *Dir) Names() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		fd, err := unix.Openat(d.fd, ".", dirFlags, 0) // d again, with a position of its own
		if err != nil {
			yield("", os.NewSyscallError("readdir", err))
			return
		}
		yieldNames(os.NewFile(uintptr(fd), "."), yield)
	}
}
