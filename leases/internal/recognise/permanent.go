package recognise

import (
	"os"
	"path/filepath"
	"strings"
)

// isPermanent reports whether a lock file is one that its program takes a kernel lock on, and
// leaves in place, or one that pins versions. Such a file blocks nobody by being there.
func isPermanent(path string) bool {
	folder, name := filepath.Split(path)
	beside := func(other string) bool {
		_, err := os.Lstat(folder + other)
		return err == nil
	}
	below := func(parent string) bool { return strings.Contains(filepath.ToSlash(folder), "/"+parent+"/") }
	switch {
	case name == "packages.lock.json", name == ".terraform.lock.hcl":
		return true
	case name == "LOCK": // LevelDB and RocksDB
		return beside("CURRENT")
	case strings.HasPrefix(name, ".cargo-"):
		return true
	case filepath.Ext(name) != ".lock":
		return false
	default: // uv and Gradle
		return below("uv") || below(".gradle") || strings.HasPrefix(name, "uv-") || name == ".lock" && beside("pyvenv.cfg")
	}
}
