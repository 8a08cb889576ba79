//go:build !linux

package dirfd

import (
	"errors"
	"os"
)

// HoldInode needs Linux's O_PATH.
func (*Dir) HoldInode(string) (*os.File, Info, error) { return nil, Info{}, errors.ErrUnsupported }

// InUpperLayer is false, as there are no overlays here.
func InUpperLayer(string) bool { return false }
