package records

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/git"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/recognise"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/wording"
)

// This file finds what `leasereap fix` looks at. fix.go acts on that.

// Find is a record, a port or some orphans that may be in the user's way.
type Find struct {
	Diagnosis
	lifecycle.Origin
	// Counts is set if it is what was asked about: something named or, if nothing was, in the project.
	Counts bool
	// Freed is set once it has gone, and Aside is where it is now if it was only renamed.
	Freed bool
	Aside string
}

// Search looks for what blocks a user. It changes nothing.
type Search struct {
	Scanner
	// Projects are the working folder and the top of its repository.
	Projects []string
	// LockFiles counts the lock files that name nobody, and that nobody has named.
	LockFiles int

	passes *passes
	seen   map[string]bool
}

func (s *Search) shared() passes {
	if s.passes == nil {
		s.passes = new(newPasses())
	}
	return *s.passes
}

// gitDirectory is that of the project's repository, or "".
func (s *Search) gitDirectory() string {
	if len(s.Projects) == 0 {
		return ""
	}
	_, common, _ := git.Repository(source.Resolve(s.Projects[0]))
	return common
}

func (s *Search) inProject(d Diagnosis) bool {
	path, repository := resolveParent(d.Path), s.gitDirectory()
	if _, isGits := d.Answer(lifecycle.RunsGit); isGits || repository != "" && within(repository, path) {
		return repository != "" && within(repository, path)
	}
	return slices.ContainsFunc(s.Projects, func(project string) bool { return within(source.Resolve(project), path) })
}

// keep returns the find, unless it is known already or not worth telling of.
func (s *Search) keep(d Diagnosis, naming lifecycle.Naming, covered, itself bool) []*Find {
	key := wording.Name(resolveParent(d.Path), d.Row)
	if s.seen[key] {
		return nil
	}
	if !itself && !d.MayBlock() {
		if d.IsLockFile() {
			s.LockFiles++
		}
		return nil
	}
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	s.seen[key] = true
	return []*Find{{Diagnosis: d, Origin: lifecycle.Origin{Naming: naming, InProject: s.inProject(d), Covered: covered}, Counts: true}}
}

// Everywhere is for a user who has named nothing. The project's finds come first, and then the newest.
func (s *Search) Everywhere() (finds []*Find, err error) {
	roots := DefaultRoots(append([]string{s.gitDirectory()}, s.Projects...))
	findings, _, err := s.scan(roots, always, s.shared(), func([]string) (watched []Finding, err error) {
		all, err := list(s.Sources, always, s.shared())
		for _, d := range all {
			d.Path = resolveParent(d.Path)
			watched = append(watched, Finding{Diagnosis: d})
		}
		return watched, err
	})
	for _, f := range findings {
		ours := f.UID == "" || f.UID == strconv.Itoa(os.Geteuid())
		if ours || s.inProject(f.Diagnosis) {
			finds = append(finds, s.keep(f.Diagnosis, lifecycle.Unnamed, f.Guess == nil, false)...)
		}
	}
	finds = append(s.orphans(finds), finds...)
	for _, f := range finds {
		f.Counts = f.InProject
	}
	slices.SortStableFunc(finds, func(a, b *Find) int {
		switch {
		case a.InProject && b.InProject:
			return 0
		case a.InProject:
			return -1
		case b.InProject:
			return 1
		default:
			return b.Written.Compare(a.Written)
		}
	})
	return finds, err
}

// Named finds the record that an argument names.
func (s *Search) Named(q Query) ([]*Find, error) { return s.open(q, lifecycle.AsArgument, true) }

// Around finds what belongs with an argument. A folder is searched to any depth.
func (s *Search) Around(path string) []*Find {
	finds := s.beside(path)
	if info, err := os.Stat(path); err != nil || !info.IsDir() || isRecord(path) {
		return finds
	}
	recogniser := recognise.New(s.Formats)
	w := walker{mounts: mountPoints(), progress: s.Progress, visit: func(path string, mode fs.FileMode) bool {
		g, ok := recogniser.Entry(path, mode)
		if ok {
			more, _ := s.open(s.query(g.Path), lifecycle.Unnamed, false)
			finds = append(finds, more...)
		}
		return ok
	}}
	w.walkRoot(source.Resolve(path))
	return finds
}

// Leftovers finds what is left of a record that has been freed.
func (s *Search) Leftovers(f *Find) []*Find {
	finds := s.beside(f.Path)
	for _, left := range finds {
		left.Counts = f.Counts
	}
	return finds
}

func (s *Search) query(path string) Query {
	return Query{Path: path, Configured: s.Sources, Known: func() []*formats.Format { return s.Formats }, SharedPIDSpace: s.SharedPIDSpace}
}

// open finds nothing, with no error, where there is no record.
func (s *Search) open(q Query, naming lifecycle.Naming, itself bool) ([]*Find, error) {
	r, err := q.OpenAny()
	var d Diagnosis
	if err == nil {
		defer r.Close()
		d, err = r.diagnoseCurrent(always, s.shared())
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case d.Has(lifecycle.Unidentified) && !d.InUse() && naming != lifecycle.AsArgument:
		return nil, nil
	default:
		return s.keep(d, naming, r.origin.Guess == nil, itself), nil
	}
}

// beside finds the locks that belong with a path.
func (s *Search) beside(path string) (finds []*Find) {
	for _, other := range locksBeside(path) {
		naming := lifecycle.Mentioned
		if filepath.Dir(other) == path {
			naming = lifecycle.InNamedFolder
		}
		more, _ := s.open(s.query(other), naming, other == path+".lock")
		finds = append(finds, more...)
	}
	return finds
}

// locksBeside returns PATH.lock and PATH.lock.*; for a lock, its leftovers and its socket; for a
// folder, the locks directly in it; and for one of git's, the others of its repository.
func locksBeside(path string) (locks []string) {
	folder, name := filepath.Split(path)
	stem, isLock := strings.TrimSuffix(name, filepath.Ext(name)), recognise.MayBeRecord(name)
	candidates := entriesOf(folder, func(other string) bool {
		ofItsLock := other == name+".lock" || strings.HasPrefix(other, name+".lock.")
		return ofItsLock || isLock && (strings.HasPrefix(other, name+".") || other == stem+".sock" || other == stem+".socket" || other == stem)
	})
	if !isRecord(path) {
		candidates = append(candidates, entriesOf(path, func(string) bool { return true })...)
	}
	if git.IsLock(path) {
		candidates = append(candidates, git.LocksAround(path)...)
	}
	return slices.DeleteFunc(candidates, func(other string) bool { return other == path || !isRecord(other) })
}

func entriesOf(folder string, wanted func(name string) bool) (paths []string) {
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return nil
	}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if (entry.Type() == fs.ModeSocket || recognise.MayBeRecord(entry.Name())) && wanted(entry.Name()) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}

// isRecord reports whether scan would list the entry.
func isRecord(path string) bool {
	_, ok := recognise.New(nil).Path(path)
	return ok
}

// Mentions is what an error message names.
type Mentions = recognise.Mentions

// ErrorText reads an error message. It keeps the paths that lead to a lock, and reads no config.
func ErrorText(text []byte, projects []string) Mentions {
	m := recognise.ErrorText(text, projects)
	m.Paths = slices.DeleteFunc(m.Paths, func(path string) bool {
		return !recognise.MayBeRecord(filepath.Base(path)) && !isRecord(path) && locksBeside(path) == nil
	})
	return m
}

// Mentioned finds what an error message names.
func (s *Search) Mentioned(m Mentions) (finds []*Find) {
	paths := m.Paths
	if len(m.Elsewhere) > 0 { // its program may have run in another folder of the project
		w := walker{mounts: mountPoints(), visit: func(path string, _ fs.FileMode) bool {
			if slices.ContainsFunc(m.Elsewhere, func(end string) bool { return strings.HasSuffix(path, string(filepath.Separator)+end) }) {
				paths = append(paths, path)
			}
			return false
		}}
		for _, project := range s.Projects[max(len(s.Projects)-1, 0):] {
			w.walkRoot(source.Resolve(project))
		}
	}
	for _, path := range paths {
		path, _ = Locate(path)
		r, _ := s.open(s.query(path), lifecycle.Mentioned, true)
		// The text makes no record of a file that scan would leave out, but we can say who holds one.
		finds = append(finds, slices.DeleteFunc(r, func(f *Find) bool { return !f.Covered && !isRecord(path) && !f.InUse() })...)
		finds = append(finds, s.beside(path)...)
	}
	for _, port := range m.Ports {
		finds = append(finds, s.Port(port)...)
	}
	return finds
}
