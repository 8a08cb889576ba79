// Package projects remembers project folders from one run to the next, so that a record or
// a tombstone there is still found after the agent that named the project has ended.
//
// Each project is one file in the state folder, so sidecars need no lock. The file's time is
// the project's last use. docs/notes.md describes the format.
package projects

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/state"
	"github.com/leasereap/leasereap/leases/internal/store"
)

const version = 1

// Project is a folder, and when it was last in use.
type Project struct {
	Path string
	Used time.Time
}

type file struct {
	Version int    `json:"version"`
	Path    string `json:"path"`
}

var files = sync.OnceValue(func() state.Folder { return state.Find("projects") })

// maxKept bounds the files, and so the work of a start. Only projects with records can be so many.
const maxKept = 4096

// Remembered lists the projects, the last used first. It passes over a file that is corrupt
// or of another version.
func Remembered() (projects []Project) {
	all := files().List()
	for _, listed := range all[:min(len(all), maxKept)] {
		if path, ok := read(listed.Name); ok {
			projects = append(projects, Project{path, listed.Written})
		}
	}
	return projects
}

func read(name string) (path string, ok bool) {
	var f file
	err := json.Unmarshal(files().Read(name), &f)
	return f.Path, err == nil && f.Version == version && name == state.NameFor(f.Path)
}

// Remember records that a project is in use now. A path that is not UTF-8 is left out, as
// JSON cannot hold it.
func Remember(path string) {
	name := state.NameFor(path)
	if _, ok := read(name); ok {
		files().Touch(name)
	} else if data, err := json.Marshal(file{version, path}); err == nil && utf8.ValidString(path) {
		files().Write(name, data)
	}
}

// Forget undoes Remember, unless the project has a tombstone. The run that calls it may
// not serve that tombstone's source, so it looks in the places of every preset.
func Forget(path string) {
	if !hasTombstone(path) {
		files().Delete(state.NameFor(path))
	}
}

// Prune forgets the projects that Remembered leaves out for their number.
func Prune() {
	all := files().List()
	for _, listed := range all[min(len(all), maxKept):] {
		if path, ok := read(listed.Name); ok {
			Forget(path)
		}
	}
}

func hasTombstone(project string) bool {
	for _, name := range formats.Presets() {
		f, _ := formats.Preset(name)
		for _, place := range f.ProjectPaths {
			for _, folder := range []string{place, path.Dir(place)} { // the place may be a record
				if found, _ := fs.Glob(os.DirFS(project), path.Join(folder, store.Prefix+"*")); len(found) > 0 {
					return true
				}
			}
		}
	}
	return false
}
