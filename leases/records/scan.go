package records

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/recognise"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/reaper"
)

// Finding is a record that a scan has found.
type Finding struct {
	Diagnosis
	// Guess is nil if one of the Scanner's sources covers it.
	Guess *Guess
	// NeverRemoved is why no source could remove a record that is not watched, or "".
	NeverRemoved string
}

// Guess is the format that a record seems to have, and the source that would watch it.
type Guess = recognise.Guess

// Scanner finds what looks like a record, with or without a format for it. It changes nothing.
type Scanner struct {
	// Sources are those that a plain `leasereap watch` serves.
	Sources []reaper.Source
	// Formats are the presets and the config's own.
	Formats []*formats.Format
	// SharedPIDSpace is given to each guessed source.
	SharedPIDSpace bool
	// Progress, if not nil, is called often during Scan.
	Progress func(Counts)
}

// Scan lists the records in and below the roots, in order of path. If a root or a
// source cannot be read, it returns the rest beside the error.
func (s *Scanner) Scan(roots []string) (findings []Finding, counts Counts, failures error) {
	return s.scan(roots, whenUnknown, newPasses(), s.watchedIn)
}

// scan takes the records that watched gives, and guesses at the rest.
func (s *Scanner) scan(roots []string, depth depth, passes passes, watched func(roots []string) ([]Finding, error)) (findings []Finding, counts Counts, failures error) {
	w := walker{roots: map[string]bool{}, mounts: mountPoints(), progress: s.Progress}
	for _, root := range roots {
		if root, err := resolveRoot(root); err == nil {
			w.roots[root] = true
		} else {
			failures = errors.Join(failures, err)
		}
	}
	roots = slices.Sorted(maps.Keys(w.roots))
	findings, sourceErr := watched(roots)
	known := map[string]bool{}
	for _, f := range findings {
		known[f.Path] = true
	}
	var guesses []Guess
	recogniser := recognise.New(s.Formats)
	w.visit = func(path string, mode fs.FileMode) bool {
		if known[path] {
			return true
		}
		g, ok := recogniser.Entry(path, mode)
		if ok && linkTo(g.Path) == "" { // or else the link is listed
			guesses = append(guesses, g)
		}
		return ok
	}
	for _, root := range roots {
		w.walkRoot(root)
	}
	guessed, judgeErr := s.judge(guesses, depth, passes)
	findings = append(findings, guessed...)
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Path, b.Path) })
	return findings, w.Counts, errors.Join(failures, sourceErr, judgeErr)
}

// watchedIn asks the sources once for their records, so that the walk need not try
// each source on each entry.
func (s *Scanner) watchedIn(roots []string) (findings []Finding, err error) {
	reports, err := List(slices.DeleteFunc(slices.Clone(s.Sources), func(each reaper.Source) bool {
		fixed := each.Path
		for strings.ContainsAny(fixed, "*?[") && fixed != filepath.Dir(fixed) {
			fixed = filepath.Dir(fixed)
		}
		fixed = source.Resolve(resolveParent(fixed))
		return !slices.ContainsFunc(roots, func(root string) bool { return within(root, fixed) || within(fixed, root) })
	}))
	var folder, resolved string
	for _, r := range reports {
		if dir := filepath.Dir(r.Path); dir != folder {
			folder, resolved = dir, source.Resolve(dir)
		}
		r.Path = filepath.Join(resolved, filepath.Base(r.Path))
		if slices.ContainsFunc(roots, func(root string) bool { return within(root, r.Path) }) {
			findings = append(findings, Finding{Diagnosis: r})
		}
	}
	return findings, err
}

// judge opens each record as a bare path would.
func (s *Scanner) judge(guesses []Guess, depth depth, passes passes) (findings []Finding, failures error) {
	var records []*Record
	guessOf := map[*Record]*Guess{}
	for _, g := range guesses {
		r, err := Query{SharedPIDSpace: s.SharedPIDSpace}.openAs(g)
		if r != nil {
			r.Close()
			records, guessOf[r] = append(records, r), &g
		} else if err != nil {
			failures = errors.Join(failures, fmt.Errorf("cannot judge: %w", err))
		}
	}
	err := judgeAll(records, depth, passes, func(r *Record, d Diagnosis) {
		findings = append(findings, Finding{d, guessOf[r], NeverRemoved(d.Path)})
	})
	return findings, errors.Join(failures, err)
}
