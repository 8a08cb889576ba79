package dirfd

import (
	"errors"
	"os"
)

// HoldInode fails, as any handle could get in a program's way.
func (*Dir) HoldInode(string) (*os.File, Info, error) { return nil, Info{}, errors.ErrUnsupported }

// InUpperLayer is false, as there are no overlays here.
func InUpperLayer(string) bool { return false }
