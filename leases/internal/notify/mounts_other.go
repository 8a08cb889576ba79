//go:build !linux

package notify

import "runtime"

// Mounts never calls back: only Linux tells of mounts. On macOS, each watch notices one by itself.
func Mounts(func()) (cancel func(), ok bool) { return func() {}, runtime.GOOS == "darwin" }
