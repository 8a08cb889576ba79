package records

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/reaper"
	"github.com/leasereap/leasereap/leases/wording"
)

// Fixer acts on what a Search finds. It has no rules of its own: see lifecycle.ConsentFor.
type Fixer struct {
	Search
	FreeOptions
	// Yes is the flag --yes. FreeOptions's Ask is nil if nobody can be asked.
	Yes bool
}

// WouldFree reports whether Fix would remove a find without a question.
func (f *Fixer) WouldFree(find *Find) bool {
	consent := lifecycle.ConsentFor(find.Diagnosis, find.Origin, time.Now())
	return consent == lifecycle.WithoutAsking || consent == lifecycle.WithYes && f.Yes
}

// Sweep frees, in one pass, all the finds that need no consent. Fix would look at every process for each.
func (f *Fixer) Sweep(finds []*Find) error {
	byName := map[string]*Find{}
	for _, find := range finds {
		if lifecycle.ConsentFor(find.Diagnosis, find.Origin, time.Now()) == lifecycle.WithoutAsking {
			byName[wording.Name(find.Path, find.Row)] = find
		}
	}
	if len(byName) == 0 {
		return nil
	}
	sweeper, err := reaper.New(reaper.Options{Sources: f.Sources, Version: f.Version, Events: events.SinkFunc(func(e events.Event) error {
		if e.Event.Action == events.LeaseStale || e.Event.Action == events.LeaseUnknown { // we tell of those ourselves
			return nil
		}
		if find := byName[wording.Name(resolveParent(e.File.Path), e.Lease.Row)]; find != nil && e.Event.Action == events.LeaseReclaimed {
			find.Freed = true
		}
		return f.Events.Write(e)
	})})
	if err != nil {
		return err
	}
	ctx, stop := f.Interruptible()
	defer stop()
	return sweeper.Sweep(ctx)
}

// Fix frees a find if it may, and brings it up to date if it stays. q is its query, or else the zero Query.
func (f *Fixer) Fix(find *Find, q Query) error {
	if find.Freed || !f.WouldFree(find) && (f.Ask == nil || f.Yes || lifecycle.ConsentFor(find.Diagnosis, find.Origin, time.Now()) == lifecycle.Impossible) {
		return nil
	}
	if q.Path == "" {
		q = f.query(wording.Name(find.Path, find.Row))
	}
	r, err := q.OpenAny()
	if err == nil {
		defer r.Close()
		err = f.fix(find, r)
	}
	if refused, ok := errors.AsType[RefusedError](err); ok {
		find.Diagnosis = refused.Diagnosis
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) { // with another find, or by itself
		find.Freed = true
		return nil
	}
	return err
}

func (f *Fixer) fix(find *Find, r *Record) (err error) {
	d, err := r.Diagnose()
	if err != nil {
		return err
	}
	find.Diagnosis = d
	reason := leases.FreedByUser
	switch consent := lifecycle.ConsentFor(d, find.Origin, time.Now()); {
	case consent == lifecycle.WithoutAsking:
		time.Sleep(time.Until(d.Watcher.At))
		reason = d.Verdict().Reason
		if d.Verdict().State != leases.Dead {
			reason = leases.Expired
		}
	case f.WouldFree(find):
	case consent == lifecycle.Impossible || f.Ask == nil || f.Yes || f.Ask(d) != nil:
		return nil
	}
	if _, isGits := d.Answer(lifecycle.RunsGit); isGits { // a program with git built in may be about to let go
		time.Sleep(min(time.Second-time.Since(d.Written), time.Second))
	}
	find.Aside, err = r.act(d, reason, f.FreeOptions)
	find.Freed = err == nil || find.Aside != ""
	return err
}

// Remembered is what a config needs to serve one record.
type Remembered struct {
	Path   string
	Format *formats.Format
	// MadeUp is set if the config has to declare the format, and Served if it removes the record already.
	MadeUp, Served bool
}

// Remember says how to have a record removed from now on, or why that cannot be.
func (q Query) Remember() (Remembered, error) {
	r, err := q.Open()
	if err != nil {
		return Remembered{}, err
	}
	defer r.Close()
	d, err := r.Diagnose()
	switch {
	case err != nil:
		return Remembered{}, err
	case d.Problem != "" || d.KnownBy != leases.ByRecord || d.Row != "":
		return Remembered{}, fmt.Errorf("%s is no file that names a pid, so no watch could tell when its owner has exited", r.name())
	}
	for _, b := range d.Blockers {
		if b.Kind == lifecycle.NeverRemoved || b.Kind == lifecycle.Unidentified || b.Kind == lifecycle.HoldsFiles {
			return Remembered{}, fmt.Errorf("%s is never removed by a watch, as %s", r.name(), wording.Blocker(d, b))
		}
	}
	covered := r.origin.Guess == nil
	if covered && d.Policy.Keep.Stays() {
		return Remembered{}, fmt.Errorf("%s has a source that only reports, %s; change its action in the config", r.name(), d.Source)
	}
	return Remembered{d.Path, d.Format, !covered && r.origin.Guess.MadeUp, covered && d.Facts.Removal == leases.AnyDead}, nil
}
