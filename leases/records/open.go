package records

import (
	"cmp"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/git"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/recognise"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/internal/table"
	"github.com/leasereap/leasereap/leases/reaper"
	"github.com/leasereap/leasereap/leases/wording"
)

// Query is a PATH argument, with what may know its format. Every command that takes one
// record finds it by a Query, so they all understand the same paths.
type Query struct {
	// Path comes from Locate. That of a row is DATABASE#KEY.
	Path string
	// Format is set for FORMAT=PATH, and then nothing else is tried.
	Format *formats.Format
	// Configured are the sources of a plain `leasereap watch`.
	Configured []reaper.Source
	// Known lists the formats to guess among.
	Known          func() []*formats.Format
	SharedPIDSpace bool
}

// Locate makes a path absolute, and follows a .git file. The lock file of a lease stands for the lease, and
// the directory that a linked lock leads to for the link.
func Locate(path string) (string, error) {
	path, err := filepath.Abs(path)
	if filepath.Base(path) == "lock" && hasOwnerFile(filepath.Dir(path)) {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
			return filepath.Dir(path), nil
		}
	}
	return cmp.Or(linkTo(path), git.Follow(path)), err
}

// linkTo returns the lock that is a link to a path or to its folder, or "".
func linkTo(path string) string {
	for _, inner := range []string{path, filepath.Dir(path)} {
		if link := recognise.LinkTo(inner); link != "" && recognise.MayBeRecord(filepath.Base(link)) {
			return link
		}
	}
	return ""
}

func hasOwnerFile(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "owner.json"))
	return err == nil || os.IsPermission(err)
}

// origin is how a record was found, which decides what a watch would do with it.
type origin struct {
	wording.Sources
	// configured is the record as the configured sources read it, if they could not understand it.
	configured *Record
}

// Open takes the first reading that understands the record, or else the first that found it.
// If none did, the error is a NoRecordError.
//
// The configured sources are read together, as a watch merges them. Each guess is tried alone.
func (q Query) Open() (*Record, error) {
	first, failure := find(q.Path, specsOf(q.Configured))
	if first != nil && (first.entry.Problem == "" || first.entry.Format.LearnsOwners()) {
		return first, nil
	}
	if first != nil {
		first.Close()
	}
	from := origin{wording.Sources{Failure: failure, FormatGiven: q.Format != nil}, first}
	for g := range q.guesses() {
		r, err := q.openAs(g)
		if !errors.Is(err, table.ErrSchema) || q.Format != nil { // a guess at a database that is not its program's
			failure = cmp.Or(failure, err)
		}
		if r == nil {
			continue
		}
		r.origin = from
		r.origin.Guess = &wording.Guess{Format: g.Format, Place: g.Place, MadeUp: g.MadeUp}
		if r.entry.Problem == "" {
			return r, nil
		}
		r.Close()
		if first == nil && g.Certainty != lifecycle.Doubtful {
			first = r
		}
	}
	if first == nil {
		return nil, cmp.Or(failure, q.noRecord())
	}
	return first, first.folder.Open()
}

// Judge opens the record for its verdict. Only an unknown one gets its blockers too, which takes longer.
func (q Query) Judge() (Diagnosis, error) {
	// Finding every project takes longer than all the rest, and cannot undo a confirmed owner.
	if slices.ContainsFunc(q.Configured, func(s reaper.Source) bool { return source.Spec(s).Spells(q.Path) }) {
		placed := q
		placed.Configured = slices.DeleteFunc(slices.Clone(q.Configured), func(s reaper.Source) bool { return s.InProjects })
		if d, err := placed.judge(); err == nil && d.Verdict().Reason == leases.Confirmed {
			return d, nil
		}
	}
	return q.judge()
}

func (q Query) judge() (Diagnosis, error) {
	r, err := q.Open()
	if err != nil {
		return Diagnosis{}, err
	}
	defer r.Close()
	return r.diagnoseCurrent(whenUnknown, newPasses())
}

// OpenAny is Open, but also takes a file that is no record while somebody has it locked.
func (q Query) OpenAny() (*Record, error) {
	r, err := q.Open()
	if none, ok := errors.AsType[NoRecordError](err); !ok || none.Missing() {
		return r, err
	}
	if r, _ := q.openAs(recognise.AnyFile(q.Path)); r != nil {
		if d, _ := r.Diagnose(); d.Has(lifecycle.Locked, lifecycle.Orphan) {
			return r, nil
		}
		r.Close()
	}
	return nil, err
}

func (q Query) guesses() iter.Seq[recognise.Guess] {
	return func(yield func(recognise.Guess) bool) {
		if q.Format != nil {
			yield(recognise.Guess{Path: q.Path, Format: q.Format, Place: placeOf(q.Path, q.Format, q.Format.AnyName)})
			return
		}
		leaseDirectory := filepath.Base(q.Path) == "owner.json" || hasOwnerFile(q.Path)
		if leaseDirectory && !yield(recognise.Guess{Path: q.Path, Place: placeOf(q.Path, nil, false)}) {
			return
		}
		for _, g := range recognise.New(q.Known()).Guesses(q.Path) {
			if !g.MadeUp && g.Place != "" {
				g.Place = placeOf(g.Path, g.Format, g.Format.AnyName && !g.Format.Matches(filepath.Base(g.Path)))
			}
			if !yield(g) {
				return
			}
		}
	}
}

// placeOf returns the path of a source that has the record: its folder, its database, or itself.
func placeOf(path string, f *formats.Format, itself bool) string {
	switch name := filepath.Base(path); {
	case f == nil && name == "owner.json", f != nil && name == f.Record:
		return filepath.Dir(filepath.Dir(path))
	case f != nil && f.Kind == "row":
		return databaseOf(path)
	case itself:
		return path
	default:
		return filepath.Dir(path)
	}
}

func databaseOf(row string) string {
	for i, r := range row {
		if r != '#' {
			continue
		}
		if info, err := os.Stat(row[:i]); err == nil && !info.IsDir() {
			return row[:i]
		}
	}
	return row
}

// openAs returns nil and no error if the guess has no such record.
func (q Query) openAs(g recognise.Guess) (*Record, error) {
	spec := source.Spec{Format: g.Careful(), Path: placeOf(g.Path, g.Format, g.Format != nil && g.Format.AnyName), SharedPIDSpace: q.SharedPIDSpace}
	if g.MadeUp || g.Place == "" {
		spec.Path, spec.OneRecord = g.Path, true
	}
	if g.Certainty == lifecycle.Doubtful {
		spec.Name = "unidentified"
	}
	r, err := find(g.Path, []source.Spec{spec})
	if r != nil {
		r.certainty = g.Certainty
	}
	return r, err
}

// WatchWould says which watch command would do what with the record, or "" if none could serve it.
func (r *Record) WatchWould(d Diagnosis) string {
	coverage := r.origin.Sources
	if other := r.origin.configured; other != nil && other.folder.Open() == nil {
		defer other.Close()
		coverage.Configured = new(other.diagnose(whenUnknown, newPasses()).Case)
	}
	return wording.WatchWould(d.Case, coverage)
}

// Source returns a source for the record alone, if Path is one that needs no FORMAT=.
// A directory counts only if it names an owner: an empty one may be a folder of leases.
func (q Query) Source() (reaper.Source, bool) {
	info, err := os.Lstat(q.Path)
	if err != nil && filepath.Ext(q.Path) == ".pid" { // its daemon may start later
		pidfile, err := formats.Preset("pidfile")
		return reaper.Source{Format: pidfile, Path: q.Path}, err == nil
	} else if err != nil || info.IsDir() && !q.IsRecordDirectory() {
		return reaper.Source{}, false
	}
	r, err := q.Open()
	if err != nil {
		return reaper.Source{}, false
	}
	defer r.Close()
	s := reaper.Source{Format: r.entry.Format, Name: r.terms.Source, OneRecord: true}
	s.Path, _ = r.terms.Locate(r.entry.Name)
	if r.origin.Guess.Format == nil { // a successor may be of the other kind of lease
		s.Format, s.Name = nil, ""
	}
	s.SeenOnly = r.entry.Format.Kind == formats.Socket
	if r.certainty != lifecycle.Known || r.entry.Ownerless && !s.SeenOnly {
		s.Action = "report"
	}
	return s, !info.IsDir() || r.entry.Problem == ""
}

// IsRecordDirectory spares a folder of leases the cost of trying every format on it.
func (q Query) IsRecordDirectory() bool {
	_, ok := recognise.New(nil).Path(q.Path)
	return ok || hasOwnerFile(q.Path)
}
