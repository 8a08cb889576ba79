package simulation

import (
	"iter"
	"slices"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// fakeStore is a store.Store that takes the steps of store.Folder. Like that, it
// removes whatever it is told to, if that has not changed since it was read.
type fakeStore struct{ *fakeFolder }

// spent marks the name of a tombstone that is partly deleted.
const spent leases.Reason = "spent"

func (fakeStore) Attach(*dirfd.Dir)                     {}
func (fakeStore) Notice(string, bool) store.Change      { return store.Everything }
func (fakeStore) Locate(name string) (file, row string) { return name, "" }
func (fakeStore) Refusal(store.Entry) string            { return "" }

func (s fakeStore) List() iter.Seq2[store.Listed, error] {
	s.listing = true
	return func(yield func(store.Listed, error) bool) {
		f := s.opened()
		s.listing = false
		if f.faults.list.strikes() {
			yield(store.Listed{}, errInjected)
			return
		}
		for i, file := range f.files {
			if file != nil && !yield(store.Listed{Name: recordNames[i]}, nil) {
				return
			}
		}
		for _, t := range f.tombstones {
			if !s.terms.Keep.Stays() && !yield(store.Listed{Name: t.nameOnDisk, Tombstone: true}, nil) {
				return
			}
		}
	}
}

func (s fakeStore) Poll() store.Change {
	if renames := s.opened().renames; renames != s.lastPoll {
		s.lastPoll = renames
		return store.Everything
	}
	return store.KnownRecords
}

func (f *folder) entry(name string, v *version) store.Entry {
	e := store.Entry{Name: name, Format: f.format, Sum: v.sum}
	e.Record, e.Locks, e.Blank = v.Record, f.format.Locked != nil, v.blank
	return e
}

func (s fakeStore) Read(name string) (store.Entry, error) {
	f := s.opened()
	switch file := f.files[slot(name)]; {
	case f.faults.read.strikes():
		return store.Entry{}, errInjected
	case file == nil:
		return store.Entry{}, store.ErrAbsent
	case f.faults.content.strikes():
		e := store.Entry{Name: name, Format: f.format, Sum: file.sum, Unread: true, ReadError: true}
		e.Problem, e.Written = "it cannot be read", file.Written
		e.Sum[len(e.Sum)-1]++ // the content is part of a sum
		return e, nil
	case file.skipped:
		return store.Entry{}, store.ErrSkipped
	default:
		s.world.learnAtRead(f, file)
		return f.entry(name, file.version), nil
	}
}

func (s fakeStore) Lock(e store.Entry) leases.Lock { return s.opened().lock(e) }

func (f *folder) lock(e store.Entry) leases.Lock {
	switch file := f.files[slot(e.Name)]; {
	case !e.Locks || file == nil:
		return leases.NoLock
	case slices.ContainsFunc(file.owners, (*proc).alive):
		return leases.Held
	default:
		return leases.Free
	}
}

func (s fakeStore) Check(e store.Entry) error {
	if s.world.findsHeirs(s.opened(), e.Name) {
		return store.ErrChanged
	}
	return s.opened().check(e)
}

func (f *folder) check(e store.Entry) error {
	switch file := f.files[slot(e.Name)]; {
	case file == nil || file.sum != e.Sum, file.KnownBy != leases.ByRecord && !slices.Equal(slices.Collect(file.Owners()), slices.Collect(e.Owners())):
		return store.ErrChanged
	case file.open:
		return store.ErrLocked
	case file.refused:
		return store.ErrRefused
	default:
		return nil
	}
}

func (s fakeStore) Capture(e store.Entry, a store.Attempt) (store.Tombstone, error) {
	reason := a.Reason
	w, f, name := s.world, s.opened(), store.Tombstone{Entry: e, Reason: reason}
	if f.guardHeld {
		return name, store.ErrBusy
	}
	if err := s.Check(e); err != nil {
		return name, err
	}
	if f.faults.capture.strikes() {
		return name, errInjected
	}
	s.checkRemoval(f.files[slot(e.Name)], e.Name, reason)

	w.reached.addReason(reason)

	racers := f.racers
	f.racers = nil
	if len(racers) > 0 {
		w.publish(f, e.Name, w.compose(f, racers[:1], "bare"))
	} else {
		s.notes.obsolete[slot(e.Name)] = f.notes[slot(e.Name)]
	}
	t := &tombstone{file: f.files[slot(e.Name)], Tombstone: name, nameOnDisk: name.File(), captured: w.now}
	f.tombstones = append(f.tombstones, t)
	w.setName(f, e.Name, nil)
	if len(racers) > 1 {
		w.publish(f, e.Name, w.compose(f, racers[1:], "bare"))
	}
	return s.adoptIfDead(t, s.putBackIfUsed(t))
}

func (f *folder) tombstone(nameOnDisk string) *tombstone {
	if i := slices.IndexFunc(f.tombstones, func(t *tombstone) bool { return t.nameOnDisk == nameOnDisk }); i >= 0 {
		return f.tombstones[i]
	}
	return nil
}

func (f *folder) unlink(t *tombstone) {
	f.tombstones = slices.DeleteFunc(f.tombstones, func(other *tombstone) bool { return other == t })
	f.renames++
}

func (s fakeStore) putBackIfUsed(t *tombstone) error {
	switch f := s.folder(); {
	case !t.used() && !t.open:
		return nil
	case f.files[slot(t.Name)] == nil:
		f.unlink(t)
		s.world.setName(f, t.Name, t.file)
		return store.ErrChanged
	case t.used():
		return store.ErrDisplaced
	default:
		return store.ErrLocked
	}
}

// adoptIfDead makes a displaced successor that has died a reclaim of its own.
func (s fakeStore) adoptIfDead(t *tombstone, err error) (store.Tombstone, error) {
	f := s.folder()
	if err != store.ErrDisplaced || t.open || f.site == "project" || !s.world.deadByPID(f, t.version, false) { //nolint:errorlint // putBackIfUsed wraps nothing
		return t.Tombstone, err
	}
	t.Tombstone = store.Tombstone{Entry: f.entry(t.Name, t.version), Reason: leases.OwnerMissing}
	t.nameOnDisk, t.eventWritten = t.File(), false
	f.renames++
	return t.Tombstone, nil
}

func (s fakeStore) Recover(file string) (store.Tombstone, error) {
	f := s.opened()
	t := f.tombstone(file)
	switch {
	case t == nil:
		return store.Tombstone{}, store.ErrAbsent
	case t.Reason == spent:
		f.unlink(t)
		return store.Tombstone{}, store.ErrAbsent
	case f.guardHeld:
		return t.Tombstone, store.ErrBusy
	case f.faults.recover.strikes():
		return t.Tombstone, errInjected
	}
	err := s.putBackIfUsed(t)
	if err == store.ErrLocked { //nolint:errorlint // putBackIfUsed wraps nothing
		err = nil
	}
	return s.adoptIfDead(t, err)
}

// Delete takes two calls for a directory.
func (s fakeStore) Delete(name *store.Tombstone) error {
	f := s.opened()
	t := f.tombstone(name.File())
	switch {
	case t == nil && store.Unguarded(f.format):
		return store.ErrChanged
	case t == nil:
		return nil
	case f.faults.delete.strikes():
		return errInjected
	}
	if err := s.putBackIfUsed(t); err != nil {
		return err
	}
	s.checkDeletion(t)
	if f.format.Kind == "directory" && t.Reason != spent {
		t.Reason, name.Reason = spent, spent
		t.nameOnDisk = t.File()
		f.renames++
		return store.ErrUnfinished
	}
	f.unlink(t)
	return nil
}
