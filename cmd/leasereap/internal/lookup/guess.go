package lookup

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/scan"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/reaper"
)

// guess is a source that may have the record.
type guess struct {
	reaper.Source
	basis Basis
	// Some guesses count only if they find the owner alive, or can read the record.
	onlyIfAlive, onlyIfReadable bool
}

// guesses yields the likeliest first. Those after what scan recognises are for what it
// does not look at, such as rows, torn records, and names that only a format knows.
func (l Lookup) guesses() iter.Seq[guess] {
	return func(yield func(guess) bool) {
		if l.Format != nil {
			yield(guess{Source: sourceFor(l.Path, l.Format, true)})
			return
		}
		leaseDirectory := filepath.Base(l.Path) == "owner.json" || hasOwnerFile(l.Path)
		if leaseDirectory && !yield(guess{Source: sourceFor(l.Path, nil, false)}) {
			return
		}
		for _, g := range guessesAmong(l.Path, l.Known()) {
			if !yield(g) {
				return
			}
		}
	}
}

func guessesAmong(path string, known []*formats.Format) []guess {
	var own, declared, general, madeUp, others []guess
	if r, ok := scan.Recognise(path, known); ok {
		alone := func(f *formats.Format) reaper.Source { return reaper.Source{Format: f, Path: r.Path, OneRecord: true} }
		ifNamedAsLock := func(b Basis) Basis {
			if !r.NamedAsLock {
				return MaybeData
			}
			return b
		}
		switch {
		case r.MadeUp:
			madeUp = append(madeUp, guess{Source: alone(r.Format), basis: ifNamedAsLock(MadeUp), onlyIfAlive: r.Ownerless != nil})
		case r.Format != nil && r.Format.Name == "pidfile":
			anyName := !r.Format.Matches(filepath.Base(r.Path))
			basis := Identified
			if r.OnlyNumbers {
				basis = MayBeNoPID
			}
			general = append(general, guess{Source: sourceFor(r.Path, r.Format, anyName), basis: ifNamedAsLock(basis)})
		case r.Format != nil:
			own = append(own, guess{Source: sourceFor(r.Path, r.Format, false)})
		}
		if r.Ownerless != nil {
			madeUp = append(madeUp, guess{Source: alone(r.Ownerless), basis: Ownerless})
		}
	}
	presets := formats.Presets()
	for _, f := range known {
		g := guess{Source: sourceFor(path, f, false)}
		switch {
		case !slices.Contains(presets, f.Name), f.Kind == "row", scan.IsOwnName(f, path):
			declared = append(declared, g)
		case f.Name == "pidfile":
			general = append(general, g)
		case len(madeUp) == 0:
			g.Name, g.basis, g.onlyIfReadable = "unidentified", Unidentified, true
			others = append(others, g)
		}
	}
	return slices.Concat(own, declared, general, madeUp, others)
}

// sourceFor returns a source that has the record at path. A nil format is for lease directories.
func sourceFor(path string, f *formats.Format, anyName bool) reaper.Source {
	s, base := reaper.Source{Format: f, Path: filepath.Dir(path)}, filepath.Base(path)
	switch {
	case f == nil && base == "owner.json", f != nil && base == f.Record:
		s.Path = filepath.Dir(s.Path)
	case f == nil:
	case f.Kind == "row":
		s.Path = databaseOf(path)
	case f.AnyName && anyName:
		s.Path = path
	}
	return s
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

// mayNameAnOwner spares a folder of leases the cost of trying every format on it.
func mayNameAnOwner(dir string) bool {
	r, ok := scan.Recognise(dir, nil)
	return ok && r.Format != nil || hasOwnerFile(dir)
}

func hasOwnerFile(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "owner.json"))
	return err == nil || os.IsPermission(err)
}

// next says what a watch of the guessed source would do.
func (g guess) next(report reaper.Report) string {
	switch {
	case g.basis == Ownerless, g.basis == Unidentified:
		return ""
	case g.basis != Identified && g.basis != MayBeNoPID:
		return "'leasereap scan' on it prints the config for one"
	case g.Format != nil && g.Format.Name == formats.NamedInConfigOnly:
		return fmt.Sprintf("a [[source]] for %s in the config would %s", g.Path, report.Next)
	case g.Format == nil:
		return fmt.Sprintf("'leasereap watch %s' would %s", g.Path, report.Next)
	default:
		return fmt.Sprintf("'leasereap watch %s=%s' would %s", g.Format.Name, g.Path, report.Next)
	}
}
