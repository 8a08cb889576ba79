package source

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/delivery"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// Terms are how one record is treated, by all the sources that cover it.
type Terms struct {
	lifecycle.Policy
	// Store has the record, in the folder that its source spells as Dir.
	Store       store.Store
	Dir, Source string
	// Refusal is why the record's path is never removed, or "".
	Refusal  string
	PIDSpace leases.PIDSpace
	Removal  leases.Removal
	Hooks    []*delivery.Hook
}

// Apply adds to a folder's site what the record's sources say of it.
func (t *Terms) Apply(site leases.Site) leases.Site {
	site.PIDSpace, site.Removal = t.PIDSpace, t.Removal
	return site
}

// Locate returns the path of a record, and its key if it is a row.
func (t *Terms) Locate(name string) (path, row string) {
	file, row := t.Store.Locate(name)
	return filepath.Join(t.Dir, file), row
}

// addHook leaves out a command that another source has given already.
func (t *Terms) addHook(h *delivery.Hook) {
	if h != nil && !slices.ContainsFunc(t.Hooks, func(other *delivery.Hook) bool { return slices.Equal(other.Command, h.Command) }) {
		t.Hooks = append(t.Hooks, h)
	}
}

func (t *Terms) equal(o *Terms) bool {
	return t.Policy == o.Policy && t.Store == o.Store && t.Source == o.Source && t.Refusal == o.Refusal &&
		t.PIDSpace == o.PIDSpace && t.Removal == o.Removal && slices.Equal(t.Hooks, o.Hooks)
}

// reading is what one source makes of a name.
type reading struct {
	view
	store.Entry
}

// Read returns the record as the first source that understands it reads it, with
// the owners that any of them finds in it.
func (f *Folder) Read(name string) (store.Entry, *Terms, error) {
	readings, absent := make([]reading, 0, 1), store.ErrAbsent
	for _, v := range f.views {
		switch e, err := v.Read(name); {
		case err == nil:
			readings = append(readings, reading{v, e})
		case errors.Is(err, store.ErrSkipped):
			absent = err
		case !errors.Is(err, store.ErrAbsent):
			return store.Entry{}, nil, err
		}
	}
	if len(readings) == 0 {
		return store.Entry{}, nil, absent
	}
	first := max(slices.IndexFunc(readings, func(r reading) bool { return r.Problem == "" }), 0)
	e := readings[first].Entry
	for i, other := range readings {
		if i == first || other.Problem != "" {
			continue
		}
		e.Keep = e.Keep || other.Keep
		for o := range other.Owners() {
			if !slices.ContainsFunc(slices.Collect(e.Owners()), func(known leases.Owner) bool { return known.PID == o.PID }) {
				e.AddOwners(o)
			}
		}
	}
	return e, f.merge(readings[first].view, e, readings), nil
}

// merge applies the most cautious of what the sources ask for. A shared pid space is
// a fact about the folder, so one source's word for it is enough.
func (f *Folder) merge(first view, e store.Entry, readings []reading) *Terms {
	t := Terms{Policy: f.settings.Policy, Store: first.Store, Dir: first.Dir, Source: first.Source.Label(e.Format), Refusal: first.Refusal(e)}
	if t.Refusal != "" {
		t.Keep = lifecycle.Keep{Why: lifecycle.Protected, Rule: t.Refusal}
	} else if !first.Source.removes(e.Format) {
		t.Keep.Why = lifecycle.SourceReports
	}
	if store.Unguarded(e.Format) {
		t.Linger = store.Linger
	}
	for _, r := range readings {
		s := r.Source
		t.Grace = max(t.Grace, s.grace(r.Format))
		if s.SharedPIDSpace {
			t.PIDSpace = leases.SharedPIDSpace
		}
		if !s.removes(r.Format) {
			t.Keep.Why = cmp.Or(t.Keep.Why, lifecycle.OtherSourceReports)
		}
		t.addHook(s.hook)
	}
	if !slices.ContainsFunc(readings, func(r reading) bool { return r.Source.ExpireUnknownAfter == 0 }) { // 0 is never
		for _, r := range readings {
			t.ExpireAfter = max(t.ExpireAfter, r.Source.ExpireUnknownAfter)
		}
	}
	// Nobody shares a container's own root, and a source that the user has named needs no sight of the owner.
	seenOnly := !slices.ContainsFunc(readings, func(r reading) bool { return !r.Source.SeenOnly })
	switch {
	case e.Format.Kind == formats.GitLock: // it is never checked in, and most last too short for a note
		t.Notes = false
	case seenOnly && (!f.inOwnRoot || e.Format.Kind == formats.Socket):
		t.Removal = leases.SeenOnly
	}
	if f.settings.DryRun {
		t.Keep.Why, t.Hooks = cmp.Or(t.Keep.Why, lifecycle.DryRun), nil
	}
	if f.last == nil || !f.last.equal(&t) {
		f.last = new(t)
	}
	return f.last
}
