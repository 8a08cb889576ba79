package discovery

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases/internal/source"
)

// This file has the projects that are served. Nothing here does I/O.

// A project outlasts the record that named it, which often goes just before the project's own
// records do. Of those that are not in use, we keep so many, for so long.
const (
	maxUnused = 256
	unusedFor = 30 * 24 * time.Hour
)

type project struct {
	path    string
	sources map[*source.Source]*source.Source // each of inProjects, placed here
	users   int
	used    time.Time
}

// AddProject serves a project that was last in use at that time.
func (d *Discovery) AddProject(path string, used time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.project(path)
	if used.After(p.used) {
		p.used = used
	}
}

// UseProject serves a project, and keeps DropProjects from it until done.
func (d *Discovery) UseProject(path string) (done func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.project(path)
	p.users++
	if p.users == 1 {
		d.rewatch(p)
	}
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		p.users, p.used = p.users-1, time.Now()
		if p.users == 0 {
			d.rewatch(p)
		}
	}
}

// rewatch follows a change in whether a project is in use, which decides its claim on watches.
func (d *Discovery) rewatch(p *project) {
	for _, s := range p.sources {
		if d.options.Notifier != nil {
			d.roots[s].refresh(false)
		}
	}
}

func (d *Discovery) inIdleProject(s *source.Source) bool {
	p := d.projects[s.Project()]
	return p != nil && p.users == 0
}

func (d *Discovery) project(path string) *project {
	if d.projects[path] == nil {
		d.projects[path] = &project{path: path, sources: map[*source.Source]*source.Source{}}
		d.serveProject(d.projects[path])
	}
	return d.projects[path]
}

func (d *Discovery) serveProject(p *project) {
	before := p.sources
	p.sources = map[*source.Source]*source.Source{}
	for i, s := range d.inProjects {
		p.sources[s] = cmp.Or(before[s], s.In(p.path))
		d.serve(p.sources[s], len(d.placed)+i, d.projectLimits[i])
	}
}

// DropProjects stops serving the projects that have been out of use for longest, and returns
// them. Call it only once every folder has been listed: until then, one that has a record
// or a tombstone does not count as in use.
func (d *Discovery) DropProjects() (dropped []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	unused := slices.DeleteFunc(slices.Collect(maps.Values(d.projects)), func(p *project) bool { return p.users > 0 })
	slices.SortFunc(unused, func(a, b *project) int { return b.used.Compare(a.used) })
	for i, p := range unused {
		if i < maxUnused && time.Since(p.used) < unusedFor {
			continue
		}
		for _, s := range p.sources {
			d.stopServing(s)
		}
		delete(d.projects, p.path)
		dropped = append(dropped, p.path)
	}
	return dropped
}

// HasProject reports whether a project is served.
func (d *Discovery) HasProject(path string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.projects[path] != nil
}
