package reaper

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
	"github.com/leasereap/leasereap/leases/internal/source"
)

// Source is a place where records of one format lie. Only Path is required.
type Source struct {
	// Path is a folder, a database, or one record that is a file or a link. It
	// may hold the wildcards of filepath.Match, and need not exist yet.
	Path string
	// OneRecord says that Path is one record of any kind but a row, and has no wildcards.
	OneRecord bool
	// InProjects makes Path relative to each project that a record of the other
	// sources names as its owner's working folder, or has named in an earlier run.
	InProjects bool
	// Format is nil for lease directories: prime-agent's and our own.
	Format *formats.Format
	// Name is the lease.source of events. The default is the format's name.
	Name string
	// Action is "remove" or "report". The default is the format's.
	Action string
	// Grace delays a reclaim. It counts from the exit, or from the last write if
	// we did not see the exit. The default is the format's.
	Grace *time.Duration
	// SharedPIDSpace vouches that every writer's process is visible to us.
	SharedPIDSpace bool
	// SeenOnly removes a dead record only if its owner was seen alive, by this reaper or
	// by one that left a note, and reports the others. It suits a project, which may be
	// shared with a VM or checked in. It has no effect on a container's own root.
	SeenOnly bool
	// AnyContents deletes all that a dead lease directory holds, and not only
	// the files that its format expects.
	AnyContents bool
	// ExpireUnknownAfter, if not zero, reclaims an unknown record that long
	// after its last write, unless it names a running process or is in use.
	ExpireUnknownAfter time.Duration
	// Hook runs if it has a Command.
	Hook Hook
}

// Hook is a command to run for each of a source's lease-reclaimed and
// lease-stale events, once that is written. It gets the event on stdin. A dry
// run runs no hook.
type Hook struct {
	// Command is the program and its arguments. No shell sees them.
	Command []string
	// Timeout is when it is killed. The default is 30 seconds.
	Timeout time.Duration
	// Concurrency is how many may run at once. The default is 4.
	Concurrency int
}

var leaseDirectories = sync.OnceValues(func() ([]*formats.Format, error) {
	own, ownErr := formats.Preset("leasereap")
	prime, primeErr := formats.Preset("prime-agent")
	return []*formats.Format{own, prime}, errors.Join(ownErr, primeErr)
})

// Check reports a mistake in the source, starting with the config key's name.
func (s Source) Check() error {
	_, err := s.prepare()
	return err
}

func (s Source) formats() ([]*formats.Format, error) {
	if s.Format == nil {
		return leaseDirectories()
	}
	return []*formats.Format{s.Format}, nil
}

// mayHave rules out, by its name alone, a record that the source cannot have. That is
// much cheaper than a Check.
func (s Source) mayHave(path string) bool {
	list, err := s.formats()
	if err != nil {
		return true
	}
	return (&source.Source{Path: s.Path, Formats: list}).MayHave(path)
}

func (s Source) prepare() (*source.Source, error) {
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
	checked := &source.Source{
		OneRecord: s.OneRecord, SeenOnly: s.SeenOnly, Name: s.Name, Action: s.Action, Formats: list, Grace: s.Grace,
		ExpireUnknownAfter: s.ExpireUnknownAfter, SharedPIDSpace: s.SharedPIDSpace, AnyContents: s.AnyContents,
	}
	if len(s.Hook.Command) > 0 {
		checked.Hook = &delivery.Hook{Command: s.Hook.Command, Timeout: s.Hook.Timeout, Concurrency: s.Hook.Concurrency}
	}
	if checked.Path = s.Path; !s.InProjects {
		checked.Path, err = filepath.Abs(s.Path)
	}
	return checked, err
}

// preparedSource is a Source as it was given, and as the internal packages take it.
type preparedSource struct {
	given   Source
	checked *source.Source
}

func prepare(sources []Source) ([]preparedSource, error) {
	prepared := make([]preparedSource, len(sources))
	for i, s := range sources {
		checked, err := s.prepare()
		if err != nil {
			return nil, fmt.Errorf("source %s: %w", s.Path, err)
		}
		prepared[i] = preparedSource{s, checked}
	}
	return prepared, nil
}

// split separates the sources that have a place from those that are for projects.
func split(sources []preparedSource) (placed, inProjects []*source.Source) {
	for _, s := range sources {
		if s.given.InProjects {
			inProjects = append(inProjects, s.checked)
		} else {
			placed = append(placed, s.checked)
		}
	}
	return placed, inProjects
}
