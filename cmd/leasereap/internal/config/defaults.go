package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/reaper"
)

// ServesDefaults reports whether the default presets are among the sources.
func (c *Config) ServesDefaults() bool { return len(c.sources) == 0 || c.keepsDefaults }

// KeepsDefaults reports whether the file has defaults = true.
func (c *Config) KeepsDefaults() bool { return c.keepsDefaults }

// Projects returns the folders and globs of the key "projects".
func (c *Config) Projects() []string { return c.projects }

// HasSources reports whether the file has a [[source]].
func (c *Config) HasSources() bool { return len(c.sources) > 0 }

// DefaultSources returns the sources of a command that names none. A preset whose
// default path does not apply here (entire, outside a git repository) is left out.
func (c *Config) DefaultSources() (sources []reaper.Source, err error) {
	sources = slices.Clone(c.sources)
	if !c.ServesDefaults() {
		return sources, nil
	}
	projects := c.allProjects()
	for _, f := range c.usable() {
		if f.Default && !slices.Contains(c.disabled, f.Name) && !slices.Contains(c.replaced, f.Name) {
			placed, failure := atDefaultPaths(reaper.Source{Format: f, SeenOnly: true, Optional: true}, projects)
			sources, err = append(sources, placed...), cmp.Or(err, failure)
		}
	}
	if len(sources) > 0 {
		return sources, nil
	}
	return nil, cmp.Or(err, errors.New("every default preset is disabled, and there is no [[source]]"))
}

// Summary says in a sentence which sources apply.
func (c *Config) Summary() string {
	var summary string
	switch {
	case c.path == "":
		return fmt.Sprintf("there is no %s, so the sources are the defaults", DefaultPath())
	case !c.HasSources():
		summary = "it has no [[source]], so the sources are the defaults"
	case c.keepsDefaults:
		summary = "it has defaults = true, so its sources come with the defaults"
	default:
		return c.path + " is valid; its sources replace the defaults (defaults = true, at its top, would keep them)"
	}
	if len(c.disabled) > 0 {
		summary += ", but for " + strings.Join(c.disabled, ", ")
	}
	return c.path + " is valid; " + summary
}

// atDefaultPaths places a source at each of its format's default paths, and in each
// project. Its SeenOnly is for the projects alone. A socket always needs it: only a path
// that the user names says that no VM shares it.
func atDefaultPaths(source reaper.Source, projects []string) (sources []reaper.Source, err error) {
	f := source.Format
	source.SeenOnly = source.SeenOnly || f.Kind == formats.Socket
	paths, err := f.DefaultPaths()
	for _, path := range paths {
		placed := source
		placed.Path, placed.SeenOnly = path, f.Kind == formats.Socket
		sources = append(sources, placed)
	}
	for _, relative := range f.ProjectPaths {
		for _, project := range projects {
			source.Path = filepath.Join(project, relative)
			sources = append(sources, source)
		}
	}
	source.InProjects = true
	for _, source.Path = range f.ProjectPaths {
		sources = append(sources, source)
	}
	if len(sources) > 0 {
		return sources, nil
	}
	return nil, cmp.Or(err, fmt.Errorf("%[1]s has no default place: give it a path, as in %[1]s=PATH", f.Name))
}

// allProjects returns the projects of the working directory, and those of the key "projects".
func (c *Config) allProjects() []string { return slices.Concat(WorkingProjects(), c.projects) }

// WorkingProjects returns the working directory and, if that lies deeper in a git
// repository, the repository's top. The root is no project.
func WorkingProjects() []string {
	start, err := os.Getwd()
	if err != nil || start == filepath.Dir(start) {
		return nil
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return slices.Compact([]string{start, dir})
		}
	}
	return []string{start}
}
