package store

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// A companion on its way out has a name like a tombstone's, in its own folder. An
// empty marker in the record's folder leads the next run to it, even if the record
// has been replaced since. Version 1 takes neither for a tombstone.
const setAside leases.Reason = "companion"

const markerSuffix = ".companions"

func asideOf(name string, info dirfd.Info) Tombstone {
	seen := snapshot{file: info}
	return Tombstone{Entry: Entry{Name: name, Sum: seen.sum(name)}, Reason: setAside}
}

// isAt reports whether the entry at a name is the companion that was found.
func (f *Folder) isAt(name string, aside Tombstone) bool {
	info, err := f.Dir.Stat(name)
	return err == nil && asideOf(aside.Name, info).Sum == aside.Sum
}

func markerOf(record string, pid int) string {
	return Prefix + record + "." + strconv.Itoa(pid) + markerSuffix
}

func parseMarker(file string) (record string, pid int, ok bool) {
	if !strings.HasPrefix(file, Prefix) || !strings.HasSuffix(file, markerSuffix) {
		return "", 0, false
	}
	record, digits := cutLastDot(strings.TrimSuffix(file[len(Prefix):], markerSuffix))
	pid, err := strconv.Atoi(digits)
	return record, pid, err == nil && record != "" && record != "." && record != ".."
}

// movedCompanions are what a Capture has set aside.
type movedCompanions struct {
	marker string
	asides []movedCompanion
}

type movedCompanion struct {
	folder string
	beside bool
	aside  Tombstone
}

// deleteCompanions leaves the marker if anything stays aside. Recover then reports why.
func (f *Folder) deleteCompanions(moved *movedCompanions) {
	set := companionSet{home: f}
	defer set.close()
	settled := true
	for _, m := range moved.asides {
		in, err := f, error(nil)
		if !m.beside {
			in, err = set.open(m.folder)
		}
		settled = err == nil && in.deleteOrPutBack(m.aside, f.reserving()) == nil && settled
	}
	if settled {
		_ = f.Dir.Unlink(moved.marker)
	}
}

// deleteOrPutBack deletes a companion that is aside, unless it is not the one that
// was found, or a program has opened it.
func (f *Folder) deleteOrPutBack(aside Tombstone, access dirfd.Access) error {
	for pause := time.Millisecond; f.isAt(aside.File(), aside); pause *= 2 {
		file, err := f.reserveFile(aside.File(), access)
		if errors.Is(err, ErrLocked) && pause < 50*time.Millisecond { // it may be a reader, or another sidecar
			time.Sleep(pause)
			continue
		}
		if file.Sharing == dirfd.Reserved {
			defer file.Close()
		}
		if err == nil && f.isAt(aside.File(), aside) {
			return f.deleteAside(aside)
		}
		break
	}
	return f.putBack(aside, nil)
}

func (f *Folder) deleteAside(aside Tombstone) error {
	if err := f.Dir.Unlink(aside.File()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f.deleteNameFile(aside)
	return nil
}

// recoverMarker is Recover for a marker, which owes no event.
func (f *Folder) recoverMarker(marker, record string) (Tombstone, error) {
	t := Tombstone{Entry: Entry{Name: record}, marker: marker}
	var failure error
	for _, format := range f.Formats {
		if f.matches(format, record) && len(format.Companions) > 0 {
			t.Format = format
			failure = cmp.Or(failure, f.settleAsides(format, marker))
		}
	}
	if t.Format != nil && failure == nil {
		_ = f.Dir.Unlink(marker)
	}
	return t, cmp.Or(failure, ErrAbsent)
}

// settleAsides deletes or puts back all that a marker stands for.
func (f *Folder) settleAsides(format *formats.Format, marker string) (failure error) {
	info, err := f.Dir.Stat(marker)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if time.Since(info.ModTime).Abs() < 2*Linger {
		return reworded{ErrBusy, "another reclaim has set its companions aside"}
	}
	set := companionSet{home: f}
	defer set.close()
	record, pid, _ := parseMarker(marker)
	for _, p := range companionPatterns(format, record, pid) {
		in, err := set.open(p.folder)
		if missingOrForbidden(err) {
			continue
		} else if err != nil {
			return err
		}
		listed, err := f.listing(in.Path, info.ModTime.Add(2*Linger))
		if err != nil {
			return err
		}
		first, _ := slices.BinarySearch(listed.names, Prefix)
		for _, file := range listed.names[first:] {
			if !strings.HasPrefix(file, Prefix) {
				break
			}
			if aside, ok := in.parseAside(file); ok && p.matches(aside.Name) && (in == f || in.mine(file)) {
				failure = cmp.Or(failure, in.deleteOrPutBack(aside, f.reserving()))
			}
		}
	}
	return failure
}

func (f *Folder) parseAside(file string) (aside Tombstone, ok bool) {
	aside, ok = splitTombstone(file)
	if !ok || aside.Reason != setAside {
		return aside, false
	}
	if aside.Name == "" {
		aside.Name = f.readNameFile(aside)
	}
	return aside, aside.Name != ""
}

func (f *Folder) mine(name string) bool {
	info, err := f.Dir.Stat(name)
	return err == nil && info.Mine
}
