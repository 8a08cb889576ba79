//go:build linux && !android

package main

import (
	"os"
	"path/filepath"
)

// place is a scratch folder on one filesystem.
type place struct{ name, dir string }

var (
	places []place
	// scratch is the folder of the place in use.
	scratch string
)

// makePlaces also clears the environment, which could lead a preset to the user's own records.
func makePlaces() (remove func()) {
	for _, p := range []place{{"disk", os.TempDir()}, {"tmpfs", "/dev/shm"}} {
		if *only == "" || *only == p.name {
			places = append(places, place{p.name, must(os.MkdirTemp(p.dir, "leasereap-bench"))})
		}
	}
	path := os.Getenv("PATH")
	os.Clearenv()
	check(os.Setenv("PATH", path))
	return func() {
		for _, p := range places {
			check(os.RemoveAll(p.dir))
		}
	}
}

// use keeps the home and the working folder apart from the folders of the trials, whose
// changes a bare watch would hear of.
func (p place) use() {
	scratch = filepath.Join(p.dir, "home")
	check(os.MkdirAll(scratch, 0o700))
	check(os.Chdir(scratch))
	check(os.Setenv("LEASEREAP_PROJECT_ROOTS", p.dir))
	for _, key := range []string{"HOME", "XDG_RUNTIME_DIR", "TMPDIR"} {
		check(os.Setenv(key, scratch))
	}
}

func newFolder() string { return must(os.MkdirTemp(filepath.Dir(scratch), "trial")) }
