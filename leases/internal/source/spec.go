package source

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/delivery"
)

// Spec is a source as it was given. A reaper.Source converts to it, and describes its fields.
type Spec struct {
	Path               string
	OneRecord          bool
	InProjects         bool
	Format             *formats.Format
	Name               string
	Action             string
	Grace              *time.Duration
	SharedPIDSpace     bool
	SeenOnly           bool
	Optional           bool
	AnyContents        bool
	ExpireUnknownAfter time.Duration
	Hook               struct {
		Command     []string
		Timeout     time.Duration
		Concurrency int
	}
}

var leaseDirectories = sync.OnceValues(func() ([]*formats.Format, error) {
	own, ownErr := formats.Preset("leasereap")
	prime, primeErr := formats.Preset("prime-agent")
	return []*formats.Format{own, prime}, errors.Join(ownErr, primeErr)
})

func (s Spec) formats() ([]*formats.Format, error) {
	if s.Format == nil {
		return leaseDirectories()
	}
	return []*formats.Format{s.Format}, nil
}

// Check reports a mistake in the source, starting with the config key's name.
func (s Spec) Check() (*Source, error) {
	list, err := s.formats()
	if s.Format != nil {
		err = s.Format.Check()
	}
	switch f := list[0]; {
	case err != nil:
		return nil, err
	case s.Path == "":
		return nil, errors.New("path: expected a path or a glob")
	case s.InProjects && !filepath.IsLocal(s.Path):
		return nil, fmt.Errorf("path: expected a path within a project, got %q", s.Path)
	case s.OneRecord && (s.InProjects || f.Kind == "row"):
		return nil, errors.New("path: one record can be neither a row nor in every project")
	case s.Action != "" && s.Action != "remove" && s.Action != "report":
		return nil, fmt.Errorf(`action: expected "remove" or "report", got %q`, s.Action)
	case f.Action == "never" && s.Action == "remove":
		return nil, fmt.Errorf(`action: expected "report", since records of %s are never removed`, f.Name)
	case slices.Contains(f.NotOn, runtime.GOOS):
		return nil, fmt.Errorf("format: the pids in records of %s are not those of %s", f.Name, runtime.GOOS)
	case len(s.Name) > 64 || strings.ContainsFunc(s.Name, func(r rune) bool { return !strconv.IsPrint(r) }):
		return nil, errors.New("name: expected at most 64 bytes of printable text")
	case s.Hook.Timeout < 0 || s.Hook.Concurrency < 0:
		return nil, errors.New("hook: expected a timeout and a concurrency that are not negative")
	case s.ExpireUnknownAfter < 0 || s.Grace != nil && *s.Grace < 0:
		return nil, errors.New("grace, expire_unknown_after: expected a duration that is not negative")
	}
	checked := &Source{Spec: s, Formats: list}
	if len(s.Hook.Command) > 0 {
		checked.hook = &delivery.Hook{Command: s.Hook.Command, Timeout: s.Hook.Timeout, Concurrency: s.Hook.Concurrency}
	}
	if !s.InProjects {
		checked.Path, err = filepath.Abs(s.Path)
	}
	return checked, err
}

// CheckAll is Check for each.
func CheckAll(specs []Spec) ([]*Source, error) {
	sources := make([]*Source, len(specs))
	for i, s := range specs {
		checked, err := s.Check()
		if err != nil {
			return nil, fmt.Errorf("source %s: %w", s.Path, err)
		}
		sources[i] = checked
	}
	return sources, nil
}

// MayHave rules out, by its name alone, a record that the source cannot have. That is
// much cheaper than a Check.
func (s Spec) MayHave(path string) bool {
	list, err := s.formats()
	return err != nil || (&Source{Spec: s, Formats: list}).mayHave(path)
}

// Spells reports whether the source may have the record, and its path leads there with no link followed.
func (s Spec) Spells(path string) bool {
	list, err := s.formats()
	unchecked := &Source{Spec: s, Formats: list}
	return err == nil && unchecked.Spells(path) && unchecked.mayHave(path)
}

// NamesProjects reports whether the source's records name their owners' working folders.
func (s Spec) NamesProjects() bool { return s.Format != nil && s.Format.Project != nil }

// FindsProjects reports whether the source is served in the repositories that the user's processes work in.
func (s Spec) FindsProjects() bool {
	return s.InProjects && s.Format != nil && s.Format.Kind == formats.GitLock
}

// ServeProjects reports whether sources are for remembered projects too. Those of "sweep rails" are not.
func ServeProjects(specs []Spec) bool {
	inProjects := slices.ContainsFunc(specs, func(s Spec) bool { return s.InProjects })
	return inProjects && slices.ContainsFunc(specs, func(s Spec) bool { return s.FindsProjects() || s.NamesProjects() && !s.InProjects })
}

// Split separates the sources that have a place from those that are for projects.
func Split(sources []*Source) (placed, inProjects []*Source) {
	for _, s := range sources {
		if s.InProjects {
			inProjects = append(inProjects, s)
		} else {
			placed = append(placed, s)
		}
	}
	return placed, inProjects
}
