//go:build !linux

package dirfd

import (
	"errors"
	"io"
	"os"
)

// yieldNames closes dir.
func yieldNames(dir *os.File, yield func(string, error) bool) {
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(256)
		for _, name := range names {
			if !yield(name, nil) {
				return
			}
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				yield("", err)
			}
			return
		}
	}
}
