package dirfd

import (
	"io"
	"iter"
	"os"

	"golang.org/x/sys/unix"
)

// Names yields the names in d, and then an error if the listing was cut short.
func (d *Dir) Names() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if _, err := unix.Seek(d.fd, 0, io.SeekStart); err != nil {
			yield("", os.NewSyscallError("lseek", err))
			return
		}
		buf := make([]byte, 8192)
		var names []string
		for {
			n, err := unix.ReadDirent(d.fd, buf)
			if err != nil {
				yield("", os.NewSyscallError("readdir", err))
			}
			if n <= 0 {
				return
			}
			_, _, names = unix.ParseDirent(buf[:n], -1, names[:0])
			for _, name := range names {
				if !yield(name, nil) {
					return
				}
			}
		}
	}
}
