package store

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// successorStart is how long a starting successor may take from making a companion to
// replacing the record. It counts even for one that seems older than the owner's
// death: we hear of an exit late, and an mtime lags the clock.
const successorStart = 2 * time.Second

var (
	errCompanionNew    = reworded{ErrBusy, "a companion keeps changing"}
	errCompanionFuture = reworded{ErrRefused, "a companion is dated in the future"}
)

// find adds the companions that are old enough to be the dead owner's. It opens
// no file, so a starting successor cannot notice it.
func (s *companionSet) find(e Entry, lastExit time.Time) error {
	if len(e.Format.Companions) == 0 {
		return nil
	}
	f := s.home
	for _, p := range companionPatterns(e.Format, e.Name, e.Owner.PID) {
		in, err := s.open(p.folder)
		if missingOrForbidden(err) {
			continue
		} else if err != nil {
			return err
		}
		names, err := f.namesMatching(p, in.Path, lastExit)
		if err != nil {
			return err
		}
		for _, name := range names {
			info, err := in.Dir.Stat(name)
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG) {
				continue
			} else if err != nil {
				return err
			}
			c := companion{in: in, info: info, aside: asideOf(name, info)}
			switch age := time.Since(info.ModTime); {
			case !f.mayTake(e, c) || s.has(c):
			case e.Format.Kind == formats.GitLock: // no successor writes one before it has the lock
				s.members = append(s.members, c)
			case age.Abs() < successorStart:
				return errCompanionNew
			case age < 0 && in == f:
				return errCompanionFuture
			case age > 0 && (lastExit.IsZero() || !info.ModTime.After(lastExit)):
				s.members = append(s.members, c)
			}
		}
	}
	return nil
}

func missingOrForbidden(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrPermission)
}

// mayTake rules out what is never a companion, whatever the patterns say.
func (f *Folder) mayTake(e Entry, c companion) bool {
	name, at := c.aside.Name, c.in.Path+"/"+c.aside.Name
	refusal := RefusedPath(at)
	switch {
	case c.info.Kind != dirfd.Regular && c.info.Kind != dirfd.Symlink && !c.info.Socket,
		strings.HasPrefix(name, Prefix),
		!c.info.Socket && (f.mayBeRecord(name) || f.mayBeGuard(name)),
		refusal != "" && refusal != f.Refusal(e), // a person has overruled the record's own
		refusedBeside(c.in.Dir, at) != "":
		return false
	case c.in == f:
		return true
	}
	// Nor may another user's record direct us to our own files.
	record, err := f.Dir.Stat(e.Name)
	return err == nil && record.Mine && c.info.Mine
}

// mayBeRecord also knows the records that Only leaves to other sources.
func (f *Folder) mayBeRecord(name string) bool {
	return f.Matches(name) || slices.ContainsFunc(f.Formats, func(format *formats.Format) bool { return format.Matches(name) })
}

func (f *Folder) mayBeGuard(name string) bool {
	return slices.ContainsFunc(f.Formats, func(format *formats.Format) bool {
		guard := guardOf(format)
		if guard == nil {
			return false
		}
		ok, _ := path.Match(strings.ReplaceAll(globEscaper.Replace(guard.Name), "{name}", "*"), name)
		return ok
	})
}

func (f *Folder) namesMatching(p companionPattern, folder string, lastExit time.Time) (names []string, err error) {
	if p.glob == "" {
		return []string{p.name}, nil
	}
	listed, err := f.listing(folder, lastExit)
	if err != nil {
		return nil, err
	}
	home, err := f.listing(f.Path, lastExit)
	if err != nil {
		return nil, err
	}
	first, _ := slices.BinarySearch(listed.names, p.name)
	for _, name := range listed.names[first:] {
		if !strings.HasPrefix(name, p.name) {
			break
		}
		if p.matches(name) && (p.stem == "" || !p.hasLongerStem(name, home.stems)) {
			names = append(names, name)
		}
	}
	return names, nil
}

// listing is a folder's names at one time.
type listing struct {
	names          []string        // sorted
	stems          map[string]bool // of those that may be records
	began, expires time.Time
}

// listingReuse times what a listing took is how long it serves. A small folder is
// thus listed for each record, and a large one takes a twentieth of a sweep.
const listingReuse = 20

func (f *Folder) listing(folder string, notBefore time.Time) (listing, error) {
	now := time.Now()
	if l := f.listings[folder]; now.Before(l.expires) && l.began.After(notBefore) {
		return l, nil
	}
	names, err := namesIn(folder)
	if err != nil {
		return listing{}, err
	}
	slices.Sort(names)
	l := listing{names: names, stems: map[string]bool{}, began: now}
	for _, name := range names {
		if folder == f.Path && f.mayBeRecord(name) {
			l.stems[stemOf(name)] = true
		}
	}
	l.expires = now.Add(listingReuse * time.Since(now))
	if f.listings == nil {
		f.listings = map[string]listing{}
	}
	f.listings[folder] = l
	return l, nil
}

// namesIn opens the folder anew, since a List may be part of the way through Dir.
func namesIn(folder string) (names []string, err error) {
	dir, err := dirfd.Open(folder)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	for name, err := range dir.Names() {
		if err != nil {
			return nil, err
		}
		names = append(names, name)
		if len(names) > MaxEntries {
			return nil, ErrTooMany
		}
	}
	return names, nil
}
