package source

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/internal/state"
	"github.com/leasereap/leasereap/leases/system"
)

// Project checks a working folder that a record names. The root is no project:
// its tmp and var are not the user's own. Nor is a folder that we would need the user's leave for.
func Project(named string) (path string, ok bool) {
	path = filepath.Clean(named)
	return path, filepath.IsAbs(path) && path != filepath.Dir(path) && len(path) < 4096 && !system.WouldPrompt(path)
}

// In places a source whose Path is relative in one project.
func (s *Source) In(project string) *Source {
	placed := *s
	placed.project, placed.Path = project, filepath.Join(project, s.Path)
	return &placed
}

// Project returns the project that the location lies in, if it is at one of its format's
// places in projects.
func (l Location) Project() (path string, ok bool) {
	if l.Source.project != "" {
		return l.Source.project, true
	}
	for _, relative := range l.Source.Formats[0].ProjectPaths {
		if path, ok := strings.CutSuffix(l.Dir, string(filepath.Separator)+filepath.Clean(relative)); ok {
			return Project(path)
		}
	}
	return "", false
}

// Project is that of the first of the folder's locations that has one. Every git command and
// every new file passes through the sources that learn owners, so those keep no project in use.
func (f *Folder) Project() (path string, ok bool) {
	for _, v := range f.views {
		if path, ok := v.Project(); ok && !v.Source.Formats[0].LearnsOwners() {
			return path, true
		}
	}
	return "", false
}

// Project returns the project that In has placed the source in, or "".
func (s *Source) Project() string { return s.project }

// RememberedProjects leaves out a path that no record could have named.
func RememberedProjects() []state.Project {
	return slices.DeleteFunc(state.Projects(), func(p state.Project) bool {
		path, ok := Project(p.Path)
		return !ok || path != p.Path
	})
}
