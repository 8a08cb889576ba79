package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
)

// Capture implements Store. These are the steps of a reclaim up to its event.
func (f *Folder) Capture(e Entry, reason leases.Reason) (Tombstone, error) {
	t := Tombstone{Entry: e, Reason: reason}

	// 1. Take the program's guard, so that it does not replace the record now.
	g, err := f.takeGuard(e.Format.Guard, e.Name)
	if errors.Is(err, fs.ErrNotExist) { // the folder has been deleted
		return t, ErrChanged
	} else if err != nil {
		return t, err
	}
	defer g.drop()

	// 2. Is this still the record that was judged?
	if err := f.verify(e.Name, t); err != nil {
		return t, err
	}
	if err := f.writeNote(t); err != nil {
		return t, err
	}

	// 3. Free the name, unless we were frozen for so long that the guard may
	// have been broken.
	if g.overdue() {
		err = ErrBusy
	} else if err = f.Dir.Rename(e.Name, t.File()); errors.Is(err, fs.ErrNotExist) {
		err = ErrChanged
	}
	if err != nil {
		f.dropNote(t)
		return t, err
	}

	// 4. Is that what we caught? Not every program has a guard to rule out a swap.
	// Ours has, and a spent tombstone is anybody's to delete from now on.
	if reason == spent {
		return t, nil
	}
	if err = f.verify(t.File(), t); err != nil {
		err = f.putBack(t, err)
	}
	return t, err
}

// verify checks that the entry at a name is t's record, and free of locks.
func (f *Folder) verify(name string, t Tombstone) error {
	s, err := f.look(name, probed(t.Format))
	switch {
	case err != nil:
		return ErrChanged
	case s.err != nil:
		return s.err
	case s.sum(t.Name) != t.Sum:
		return ErrChanged
	case s.locked:
		return ErrLocked
	}
	return nil
}

// probed reports whether a lock on the record's own file speaks for its owner. A
// format with a lock file has none there, and probes would only meet each other.
func probed(f *formats.Format) bool { return f.Locked == nil }

// putBack gives a captured entry its name again, and returns why or its failure.
func (f *Folder) putBack(t Tombstone, why error) error {
	// It does not exist if another sidecar has finished with it already.
	if failure := f.Dir.Rename(t.File(), t.Name); failure != nil && !errors.Is(failure, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", ErrDisplaced, failure)
	}
	f.dropNote(t)
	return why
}

// Recover implements Store.
func (f *Folder) Recover(file string) (Tombstone, error) {
	t, _ := parseTombstone(file)
	if t.Name == "" {
		t.Name = f.readNote(t)
	}
	for _, format := range f.Formats {
		if f.matches(format, t.Name) {
			t.Format = format
		}
	}
	if t.Format == nil {
		return t, ErrAbsent
	}
	s, err := f.look(file, false)
	if err != nil {
		return t, err
	}
	if e, err := f.decode(t.Name, &s); err == nil {
		t.Format, t.Reading = e.Format, e.Reading
	}
	if t.Reason == spent {
		_ = f.Bury(t) // what it cannot delete was reported the first time
		return t, ErrAbsent
	}
	// Taking the guard also clears one that was left by the same crash.
	g, err := f.takeGuard(t.Format.Guard, t.Name)
	if err != nil {
		return t, err
	}
	defer g.drop()
	if err = f.verify(file, t); errors.Is(err, ErrChanged) || errors.Is(err, ErrLocked) {
		err = f.putBack(t, ErrChanged)
	}
	return t, err
}

func (f *Folder) writeNote(t Tombstone) error {
	if len(t.Name) <= longestName {
		return nil
	}
	f.dropNote(t) // a crash may have left half of one
	return f.Dir.Create(t.note(), []byte(t.Name))
}

func (f *Folder) readNote(t Tombstone) string {
	var s sight
	if s.readFile(f.Dir, t.note(), false) != nil || len(s.content) <= longestName || bytes.ContainsAny(s.content, `/\`) {
		return ""
	}
	return string(s.content)
}

func (f *Folder) dropNote(t Tombstone) {
	if len(t.Name) > longestName {
		_ = f.Dir.Unlink(t.note())
	}
}
