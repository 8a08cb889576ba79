//go:build !linux || !(amd64 || arm64)

package dirfd

// Hurry changes nothing here.
func (*Dir) Hurry() {}
