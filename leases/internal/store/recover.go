package store

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// putBack gives a captured entry its name again, and returns why or its failure.
func (f *Folder) putBack(t Tombstone, why error) error {
	// It does not exist if another sidecar has finished with it already.
	if failure := f.Dir.Rename(t.File(), t.Name); failure != nil && !errors.Is(failure, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", ErrDisplaced, failure)
	}
	f.deleteNameFile(t)
	return why
}

// putBackIfUsed checks an older tombstone. It returns ErrChanged if that is not
// the record that was judged, or if a program has it open, and puts it back.
// It returns ErrLocked for the dead record, open, whose name a successor has.
func (f *Folder) putBackIfUsed(t Tombstone) error {
	for pause := time.Millisecond; ; pause *= 2 {
		s, err := f.verify(t.File(), t.Entry, f.reserving())
		s.release()
		switch {
		case errors.Is(err, ErrLocked) && pause < 50*time.Millisecond: // it may be another sidecar's read
			time.Sleep(pause)
		case errors.Is(err, ErrLocked), errors.Is(err, ErrChanged):
			if result := f.putBack(t, ErrChanged); errors.Is(err, ErrChanged) || !errors.Is(result, fs.ErrExist) {
				return result
			}
			return err
		default:
			return err
		}
	}
}

// adoptIfDead follows a putBack that ended in err. In a crash loop, a successor that
// we caught may die before it is back. It is then a reclaim of its own.
func (f *Folder) adoptIfDead(t Tombstone, err error) (Tombstone, error) {
	if !errors.Is(err, ErrDisplaced) || f.Judge == nil {
		return t, err
	}
	s, absent := f.look(t.File(), f.reserving())
	defer s.release()
	e, foreign := f.decode(t.Name, &s)
	if absent != nil || foreign != nil || s.opened.Sharing == dirfd.InUse {
		return t, err
	}
	verdict := f.Judge(e)
	adopted := Tombstone{Entry: e, Reason: verdict.Reason}
	if verdict.State != leases.Dead || e.Keep || f.writeNameFile(adopted) != nil || f.Dir.Rename(t.File(), adopted.File()) != nil {
		return t, err
	}
	f.deleteNameFile(t)
	return adopted, nil
}

// Recover implements Store.
func (f *Folder) Recover(file string) (Tombstone, error) {
	if record, _, ok := parseMarker(file); ok {
		return f.recoverMarker(file, record)
	}
	t, _ := ParseTombstone(file)
	if t.Name == "" {
		t.Name = f.readNameFile(t)
	}
	for _, format := range f.Formats {
		if f.matches(format, t.Name) {
			t.Format = format
		}
	}
	if t.Format == nil {
		return t, ErrAbsent
	}
	s, err := f.look(file, dirfd.Read)
	if err != nil {
		return t, err
	}
	if e, err := f.decode(t.Name, &s); err == nil {
		t.Format, t.Reading, t.UID = e.Format, e.Reading, e.UID
	}
	if t.Reason == delivered {
		_ = f.DeleteAll(t) // what it cannot delete was reported the first time
		return t, ErrAbsent
	}
	if t.Reason == leases.TakenOver { // its capture was checked under the lease's guard
		if _, err := f.Dir.Stat(file); err != nil || s.err != nil { // a contender deleted it as we read, or it is another user's
			return t, ErrAbsent
		}
		return t, nil
	}
	// Taking the guard also clears one that was left by the same crash.
	g, err := f.takeGuard(t.Format, t.Name, guardOpenLimit)
	if err != nil {
		return t, err
	}
	defer g.drop()
	if t.Reason == staged {
		return t, f.finishCopyUp(t)
	}
	if err = f.putBackIfUsed(t); errors.Is(err, ErrLocked) {
		return t, nil
	}
	return f.adoptIfDead(t, err)
}
