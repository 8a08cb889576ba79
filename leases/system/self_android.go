package system

import (
	"os"
	"path/filepath"
	"sync"
)

// linker returns the path of Android's linker if that started this program, or "".
var linker = sync.OnceValue(func() string {
	if path, _ := os.Readlink("/proc/self/exe"); filepath.Base(path) == "linker64" {
		return path
	}
	return ""
})

// ownArgs returns os.Args, starting at this program's path. The linker puts its own name
// first and expects the C library to skip it, which happens only in a build with cgo.
// None of our commands begins with a slash, so an absolute second argument is our path.
func ownArgs() []string {
	if linker() != "" && len(os.Args) > 1 && filepath.IsAbs(os.Args[1]) {
		return os.Args[1:]
	}
	return os.Args
}

// Args returns this program's arguments, without its name.
func Args() []string { return ownArgs()[1:] }

// Executable returns the path of this program.
func Executable() (string, error) {
	if linker() != "" {
		return ownArgs()[0], nil // the linker takes only an absolute path
	}
	return os.Executable()
}
