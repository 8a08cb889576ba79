package state

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/system"
)

// Projects are remembered from one run to the next, so that a record or a tombstone there is
// still found after the agent that named the project has ended. Each is one file, so sidecars
// need no lock. The file's time is the project's last use. docs/internals/notes.md describes the format.

const projectVersion = 1

// Project is a folder, and when it was last in use.
type Project struct {
	Path string
	Used time.Time
}

type projectFile struct {
	Version int    `json:"version"`
	Path    string `json:"path"`
}

var projectFiles = sync.OnceValue(func() Folder { return Find("projects") })

// maxKept bounds the files, and so the work of a start. Only projects with records can be so many.
const maxKept = 4096

// Projects lists the projects, the last used first. It passes over a file that is corrupt
// or of another version.
func Projects() (projects []Project) {
	all := projectFiles().List()
	for _, listed := range all[:min(len(all), maxKept)] {
		if path, ok := readProject(listed.Name); ok {
			projects = append(projects, Project{path, listed.Written})
		}
	}
	return projects
}

func readProject(name string) (path string, ok bool) {
	var f projectFile
	err := json.Unmarshal(projectFiles().Read(name), &f)
	return f.Path, err == nil && f.Version == projectVersion && name == NameFor(f.Path)
}

// RememberProject records that a project is in use now. A path that is not UTF-8 is left out, as
// JSON cannot hold it.
func RememberProject(path string) {
	name := NameFor(path)
	if _, ok := readProject(name); ok {
		projectFiles().Touch(name)
	} else if data, err := json.Marshal(projectFile{projectVersion, path}); err == nil && utf8.ValidString(path) {
		projectFiles().Write(name, data)
	}
}

// ForgetProject undoes RememberProject, unless the project has a tombstone. The run that calls it may
// not serve that tombstone's source, so it looks in the places of every preset.
func ForgetProject(path string) {
	if !system.WouldPrompt(path) && !hasTombstone(path) {
		projectFiles().Delete(NameFor(path))
	}
}

// PruneProjects forgets the projects that Projects leaves out for their number.
func PruneProjects() {
	all := projectFiles().List()
	for _, listed := range all[min(len(all), maxKept):] {
		if path, ok := readProject(listed.Name); ok {
			ForgetProject(path)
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
