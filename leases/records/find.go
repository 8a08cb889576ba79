package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/leasereap/leasereap/leases/internal/evidence"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/reaper"
)

// This file finds records in the folders of sources.

func specsOf(sources []reaper.Source) (specs []source.Spec) {
	for _, s := range sources {
		specs = append(specs, source.Spec(s))
	}
	return specs
}

// find returns the record at path as the sources read it, or nil if they have none.
func find(path string, specs []source.Spec) (*Record, error) {
	locations, failure := locationsOf(path, specs)
	for _, l := range locations {
		name, _ := l.NameOf(path)
		folders, err := foldersOf(slices.DeleteFunc(slices.Clone(locations), func(other source.Location) bool {
			theirs, _ := other.NameOf(path)
			return theirs != name
		}))
		if !source.Missing(err) {
			failure = cmp.Or(failure, err)
		}
		for _, folder := range folders {
			r, err := read(folder, name)
			if err == nil {
				return r, nil
			}
			folder.Close()
			if !source.Missing(err) {
				failure = cmp.Or(failure, fmt.Errorf("%v: %w", l, err))
			}
		}
	}
	return nil, failure
}

// otherPlacesTime is how long we look for a record by way of paths that do not spell its own. A
// link may lead from one to the record, but more likely it lies on another filesystem, which may hang.
const otherPlacesTime = 2 * time.Second

// locationsOf returns the locations in which the record at path would lie, in the sources' order.
func locationsOf(path string, specs []source.Spec) (locations []source.Location, err error) {
	if _, _, err := evidence.Here(); err != nil {
		return nil, err
	}
	sources, err := source.CheckAll(slices.DeleteFunc(slices.Clone(specs), func(s source.Spec) bool { return !s.MayHave(path) }))
	projects := sync.OnceValue(func() []string { return knownProjects(specs) })
	answers := make([]chan []source.Location, len(sources))
	for i, s := range sources {
		answers[i] = make(chan []source.Location, 1)
		if s.Spells(path) {
			answers[i] <- s.Root().LocationsOf(path)
		} else {
			go func() { answers[i] <- lookFor(path, s, projects) }()
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), otherPlacesTime)
	defer cancel()
	for _, answer := range answers {
		select {
		case found := <-answer:
			locations = append(locations, found...)
		case <-ctx.Done():
			if len(answer) > 0 {
				locations = append(locations, <-answer...)
			}
		}
	}
	return locations, err
}

func lookFor(path string, s *source.Source, projects func() []string) (found []source.Location) {
	if !s.InProjects {
		return s.Root().LocationsOf(path)
	}
	for _, project := range projects() {
		found = append(found, s.In(project).Root().LocationsOf(path)...)
	}
	return found
}

// knownProjects returns the remembered projects, and those that the sources' records name. It
// returns none if no source names any. It leaves failures for the reading that follows to report.
func knownProjects(specs []source.Spec) (projects []string) {
	sources, _ := source.CheckAll(slices.DeleteFunc(slices.Clone(specs), func(s source.Spec) bool { return !s.NamesProjects() || s.InProjects }))
	if !source.ServeProjects(specs) {
		return nil
	}
	projects = RememberedProjects()
	records, _ := readAll(sources)
	for _, r := range records {
		if project, ok := source.Project(r.entry.Project); ok {
			projects = append(projects, project)
		}
	}
	slices.Sort(projects)
	return slices.Compact(projects)
}

// foldersOf merges the locations that lead to the same records.
func foldersOf(locations []source.Location) (folders []*source.Folder, failures error) {
	var keys []source.Key
	byKey := map[source.Key][]source.Location{}
	for _, l := range locations {
		switch key, err := l.Identify(); {
		case err == nil:
			byKey[key] = append(byKey[key], l)
			if len(byKey[key]) == 1 {
				keys = append(keys, key)
			}
		case !errors.Is(err, fs.ErrNotExist):
			failures = errors.Join(failures, err)
		}
	}
	settings := &source.Settings{Policy: lifecycle.Policy{PollInterval: time.Second}}
	for _, key := range keys {
		folders = append(folders, source.NewFolder(key, byKey[key], settings))
	}
	return folders, failures
}

// RememberedProjects lists the projects that a bare watch serves, the last used first.
func RememberedProjects() (paths []string) {
	for _, project := range source.RememberedProjects() {
		paths = append(paths, project.Path)
	}
	return paths
}
