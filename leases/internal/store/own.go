package store

import (
	"errors"
	"strings"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// What a lease of our own has beyond other records.
const (
	// LockFile is the file in its directory that the holder keeps locked.
	LockFile = "lock"
	// Draft starts the name of a lease that is not published yet.
	Draft = Prefix + "draft-"
)

// OpenLock opens the lock file of a lease that says it took a kernel lock.
func (f *Folder) OpenLock(e Entry) (dirfd.File, error) {
	if !e.Locks {
		return dirfd.File{}, ErrAbsent
	}
	return f.Dir.OpenIn(e.Name, LockFile, dirfd.Read)
}

// Lock implements Store.
func (f *Folder) Lock(e Entry) leases.Lock {
	file, err := f.OpenLock(e)
	if err != nil {
		return leases.NoLock
	}
	defer file.Close()
	switch err := file.Held(); {
	case err == nil:
		return leases.Free
	case errors.Is(err, dirfd.ErrLocked):
		return leases.Held
	default:
		return leases.NoLock
	}
}

func (f *Folder) isLocked(draft string) bool {
	e := Entry{Name: draft}
	e.Locks = true
	return f.Lock(e) == leases.Held
}

// Withdraw is Capture for a holder, who owes no event.
func (f *Folder) Withdraw(e Entry) (Tombstone, error) {
	return f.Capture(e, Attempt{Reason: delivered})
}

// DeleteLeftovers deletes what contenders that were killed have left in the folder. It
// reads only the start of a large one.
func (f *Folder) DeleteLeftovers(dead func(Entry) bool) {
	var leftovers []string
	seen := 0
	for name, err := range f.Dir.Names() {
		seen++
		if err != nil || seen > 4096 {
			break
		}
		if strings.HasPrefix(name, Prefix) {
			leftovers = append(leftovers, name)
		}
	}
	own := f.Formats[0]
	for _, name := range leftovers {
		if t, ok := ParseTombstone(name); ok && t.Name != "" && f.Abandoned(t) {
			if s, err := f.look(name, dirfd.Read); err == nil {
				if _, ours := own.Decode(name, s.content); ours || s.content == nil {
					t.Format = own
					_ = f.DeleteAll(t)
				}
			}
		} else if !strings.HasPrefix(name, Draft) || f.isLocked(name) { // by a waiter
			continue
		} else if s, err := f.look(name, dirfd.Read); err == nil {
			// Renaming it first means that a live drafter fails to publish it,
			// and never publishes half of it.
			reading, written := own.Decode(name, s.content)
			written = written && reading.Problem == ""
			e := Entry{Reading: reading, Name: name, Format: own, Sum: s.sum(name)}
			if written && dead(e) || !written && time.Since(s.written()) > time.Minute {
				if t, err := f.Withdraw(e); err == nil {
					_ = f.DeleteAll(t)
				}
			}
		}
	}
}
