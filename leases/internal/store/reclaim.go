package store

import (
	"errors"
	"io/fs"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// Capture implements Store. These are the steps of a reclaim up to its event.
func (f *Folder) Capture(e Entry, a Attempt) (Tombstone, error) {
	t := Tombstone{Entry: e, Reason: a.Reason}
	companions := &companionSet{home: f}
	defer companions.close()
	if !byContender(a.Reason) {
		if err := f.refuseForNeighbours(e); err != nil {
			return t, err
		}
		if err := companions.find(e, a.LastExit); err != nil {
			return t, f.unlessChanged(e, err)
		}
	}

	// 1. Take the program's guard, so that it does not replace the record now.
	g, err := f.takeGuard(e.Format, e.Name, a.Waited)
	if errors.Is(err, fs.ErrNotExist) { // the folder has been deleted
		return t, ErrChanged
	} else if err != nil {
		return t, err
	}
	defer g.drop()

	// 2. Is this still the record that was judged, and is nobody using its file?
	// From here on, a program that opens the file waits for us.
	s, err := f.verify(e.Name, e, f.reserving())
	defer s.release()
	if err == nil {
		err = companions.reserve(s.file.ID, f.reserving(), a.LastExit)
	}
	if err == nil && g.overdue() {
		err = ErrBusy
	}
	if err != nil {
		return t, err
	}

	// 3. Its companions go first, so that a crash leaves the record to be tried again.
	if err = companions.moveAside(e); err == nil {
		t, err = f.freeName(t, &s, g)
	}
	t.companions = companions.finish(err)
	return t, err
}

// freeName is the rest of Capture, for a record that was verified as s under g.
func (f *Folder) freeName(t Tombstone, s *snapshot, g guard) (Tombstone, error) {
	err := f.writeNameFile(t)
	if err != nil {
		return t, err
	}
	if t.Format.Kind == "directory" && !dirfd.MovesWhileOpen {
		s.release()
	}

	// 4. Free the name, unless we were frozen for so long that the guard may
	// have been broken.
	err = ErrBusy
	if !g.overdue() {
		err = f.Dir.Rename(t.Name, t.File())
	}
	if errors.Is(err, fs.ErrExist) { // another sidecar has captured it, and the name file is theirs too
		return t, ErrChanged
	} else if err != nil {
		f.deleteNameFile(t)
		s.release()
		return t, f.renameFailed(t, err)
	}

	// 5. Is that what we caught, and does nobody want it? Not every program has a
	// guard to rule out a swap. Our own leases have, and another process may delete
	// a contender's tombstone at any time.
	if byContender(t.Reason) {
		return t, nil
	}
	why := f.verifyAgain(t, s)
	if why == nil {
		return t, nil
	}
	if err = f.putBack(t, why); errors.Is(why, ErrLocked) && errors.Is(err, fs.ErrExist) {
		return t, nil // it is the dead record, and a successor has the name
	}
	return f.adoptIfDead(t, err)
}

// Check implements Store.
func (f *Folder) Check(e Entry) error {
	if _, err := f.verify(e.Name, e, dirfd.Ask); errors.Is(err, ErrChanged) || errors.Is(err, ErrLocked) {
		return err
	}
	return f.refuseForNeighbours(e)
}

// unlessChanged returns ErrChanged in place of err if the record is no longer e.
func (f *Folder) unlessChanged(e Entry, err error) error {
	if s, absent := f.look(e.Name, dirfd.Read); absent != nil || s.err == nil && s.sum(e.Name) != e.Sum {
		return ErrChanged
	}
	return err
}

func (f *Folder) renameFailed(t Tombstone, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return ErrChanged
	case errors.Is(err, dirfd.ErrLowerLayer):
		return f.copyUp(t.Entry)
	default:
		return err
	}
}

// verify checks that the entry at a name is the record e, and that nobody has its
// file open or locked. Release the result, even after an error.
func (f *Folder) verify(name string, e Entry, access dirfd.Access) (snapshot, error) {
	if e.Format.Locked != nil { // it is judged by its own lock file
		access = dirfd.Read
	}
	s, err := f.look(name, access)
	switch {
	case err != nil:
		err = ErrChanged
	case s.err != nil:
		err = s.err
	case s.sum(e.Name) != e.Sum:
		err = ErrChanged
	case s.opened.Sharing == dirfd.InUse:
		err = ErrLocked
	}
	return s, err
}

// verifyAgain is verify for a tombstone that was seen as s before its rename.
func (f *Folder) verifyAgain(t Tombstone, s *snapshot) error {
	if s.opened.Sharing != dirfd.Reserved {
		again, err := f.verify(t.File(), t.Entry, f.reserving())
		again.release()
		return err
	}
	// Nobody can have written to a reserved file, and opening it would make us
	// wait for ourselves. So only identities are compared.
	file := t.File()
	if t.Format.Kind == "directory" {
		if !selfContained(t.Format) && !f.has(file, s.entry) {
			return ErrChanged
		}
		file += "/" + t.Format.Record
	}
	switch {
	case !f.has(file, s.file):
		return ErrChanged
	case s.opened.Awaited():
		return ErrLocked
	}
	return nil
}

func (f *Folder) has(name string, want dirfd.Info) bool {
	got, err := f.Dir.Stat(name)
	return err == nil && got.ID == want.ID && got.ModTime.Equal(want.ModTime)
}
