package store

import (
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// guardLife is how long we trust a guard that others may break by its age.
const guardLife = time.Second

// guardOpenLimit is how long a guard file that somebody has open counts as
// locked. By then its opener is not about to lock it, and we may do so.
const guardOpenLimit = time.Second

// Unguarded reports whether a successor can take a record's name while we remove it.
func Unguarded(f *formats.Format) bool {
	nameHasPID := f.PID != nil && f.PID.Name != "" && f.PID.Or == nil
	return guardOf(f) == nil && f.Kind != "row" && !nameHasPID
}

// guardOf leaves out a lock on the record's own file, which verify covers.
func guardOf(f *formats.Format) *formats.Guard {
	if f.Guard != nil && f.Kind == "file" && f.Guard.Name == "{name}" {
		return nil
	}
	return f.Guard
}

var errGuardHeld = reworded{ErrBusy, "another process holds its guard"}

// guard is a program's mutex, held by us.
type guard struct {
	drop  func()
	taken time.Time // zero if there is none
}

// overdue asks both clocks: the monotonic one stops while the machine sleeps,
// and the wall clock is the one by which the program breaks guards.
func (g guard) overdue() bool {
	now := time.Now()
	return !g.taken.IsZero() && max(now.Sub(g.taken), now.Round(0).Sub(g.taken)) > guardLife
}

// takeGuard never waits: a guard that somebody holds is ErrBusy.
func (f *Folder) takeGuard(format *formats.Format, record string, waited time.Duration) (guard, error) {
	spec := guardOf(format)
	if spec == nil {
		return guard{drop: func() {}}, nil
	}
	name := strings.ReplaceAll(spec.Name, "{name}", record)
	if spec.Kind == "mkdir" {
		return takeMkdir(f.Dir, name, time.Duration(spec.Stale))
	}
	taken := time.Now() // the kernel breaks a file lease by its age
	release, err := f.Dir.Guard(name, f.reserving(), waited >= guardOpenLimit)
	if errors.Is(err, dirfd.ErrLocked) {
		err = errGuardHeld
	}
	return guard{drop: release, taken: taken}, err
}

// takeMkdir follows proper-lockfile. The guard stays empty, or its acquirers
// could not break it after we die.
func takeMkdir(dir *dirfd.Dir, name string, stale time.Duration) (guard, error) {
	taken := time.Now()
	err := dir.Mkdir(name)
	if errors.Is(err, fs.ErrExist) && stale > 0 {
		if held, statErr := dir.Stat(name); statErr == nil && time.Since(held.ModTime) > stale {
			if err := dir.Rmdir(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return guard{}, err
			}
			err = dir.Mkdir(name)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return guard{}, errGuardHeld
	} else if err != nil {
		return guard{}, err
	}
	ours, err := dir.Stat(name)
	if err != nil {
		return guard{}, ErrBusy
	}
	// After a long pause, the guard that we just looked at may not be ours.
	known := stale == 0 || !(guard{taken: taken}).overdue()
	return guard{taken: taken, drop: func() {
		if now, err := dir.Stat(name); known && err == nil && now.ID == ours.ID && now.ModTime.Equal(ours.ModTime) {
			_ = dir.Rmdir(name)
		}
	}}, nil
}
