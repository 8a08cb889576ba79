// Package store reads records where they lie, and removes one safely.
package store

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"path"
	"runtime"
	"strings"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/watcher/process"
)

// Limits on what is read.
const (
	maxRecord  = 4 << 20
	MaxEntries = 1_000_000
)

// Store is one folder or table of records. Only Notice and Locate are safe for
// concurrent use.
type Store interface {
	// Attach gives the store its open folder, or takes it away with nil.
	Attach(*dirfd.Dir)
	// EndPass says that no call will follow soon. A database is disconnected.
	EndPass()

	// List yields what may be records, and the tombstones. An error comes last.
	List() iter.Seq2[Listed, error]
	// Notice says what an event on an entry of the folder means for the store.
	Notice(name string, written bool) Change
	// Poll says what may have changed since the last Poll, where no event tells.
	Poll() Change
	// Locate returns the file of a record, and its key if it is a row.
	Locate(name string) (file, row string)

	// Read returns ErrAbsent if the name is not a record. One that cannot be
	// read is an Entry with a Problem; any other error is the whole store's.
	Read(name string) (Entry, error)
	// Lock looks at the kernel lock of a lease of our own, which disturbs nobody.
	Lock(Entry) leases.Lock
	// Refusal says why a record with this path is never removed, or "".
	Refusal(Entry) string

	// Check returns the ErrChanged, ErrLocked or ErrRefused that Capture would, and
	// takes no lease and no lock. It looks at no companion. Ask only after a dead verdict:
	// it may take a look at every process.
	Check(Entry) error
	// Capture frees the name if it still holds the very record that was read.
	Capture(Entry, Attempt) (Tombstone, error)
	// Recover finishes a Capture that may have been cut short. It returns
	// ErrAbsent if no event is owed, and ErrChanged if it put the entry back.
	Recover(tombstone string) (Tombstone, error)
	// Delete deletes a tombstone whose event has been written. It returns ErrChanged
	// if a program has used it since, and puts it back. A large directory takes many
	// calls, of which all but the last return ErrUnfinished.
	Delete(*Tombstone) error
}

// Attempt is one try at a Capture.
type Attempt struct {
	Reason leases.Reason
	// Waited is how long earlier tries have met ErrBusy.
	Waited time.Duration
	// LastExit is when we heard of the last owner's exit, or zero if we did not see it.
	LastExit time.Time
}

// Listed is one name from List.
type Listed struct {
	Name      string
	Tombstone bool
}

// Change says what has to be looked at again.
type Change uint8

// The changes, from the least to the most.
const (
	Nothing        Change = iota
	OneRecord             // the record of that name
	OneTombstone          // the tombstone of that name
	NewTombstone          // the same, though another process has made it
	KnownRecords          // each record, but no name has come or gone
	CommitUnderway        // everything, but a database shows a commit only after its sync
	Everything
)

// Entry is one version of one record.
type Entry struct {
	formats.Reading
	Name   string
	Format *formats.Format
	Sum    Sum
	// Unread is set if its size, its kind or an error hid the content from us, and
	// ReadError if it was an error, which may pass.
	Unread, ReadError bool
	// Blank is set if it has a Problem because its file is empty, or has only NUL bytes.
	Blank bool
	// UID is the user that its file belongs to, in decimal, or "" for a row and on Windows.
	UID string
}

// OpenFile opens the file that holds the record, in the folder that has it.
func (e *Entry) OpenFile(folder *dirfd.Dir) (dirfd.File, error) {
	if e.Format.Record != "" {
		return folder.OpenIn(e.Name, e.Format.Record, dirfd.Read)
	}
	return folder.Open(e.Name, dirfd.Read)
}

// SetOwners makes a lock that names nobody a record of these owners.
func (e *Entry) SetOwners(owners []leases.Owner, by leases.KnownBy) {
	e.Record = leases.Record{Owner: owners[0], KnownBy: by, Written: e.Written, Mine: e.Mine}
	e.AddOwners(owners[1:]...)
}

// ownersHere describes processes that we have seen as exactly as a record can.
func ownersHere(ids []process.Identity) (owners []leases.Owner) {
	here, _ := process.Here()
	kernel := leases.Site{OS: runtime.GOOS}.Kernel()
	for _, id := range ids {
		owners = append(owners, leases.Owner{PID: id.PID, Start: leases.Fingerprint{OS: kernel, Value: id.Start}, Boot: here.Boot, Namespace: here.Namespace})
	}
	return owners
}

// FieldMap returns the values that may be shown, or nil if there are none.
func (e *Entry) FieldMap() map[string]string {
	if len(e.Fields) == 0 {
		return nil
	}
	fields := make(map[string]string, len(e.Fields))
	for _, f := range e.Fields {
		fields[f.Name] = f.Value
	}
	return fields
}

// Sum identifies a version of a record by its name, inode, mtime and content. A
// rename changes none of them, so it is also the id of the record's event.
type Sum [16]byte

func (s Sum) String() string { return hex.EncodeToString(s[:]) }

// SumOf hashes what identifies a version.
func SumOf(data []byte) Sum {
	sum := sha256.Sum256(data)
	return Sum(sum[:len(Sum{})])
}

// Tombstone is a captured record. It stays on disk until its event is written.
type Tombstone struct {
	Entry
	Reason     leases.Reason
	Stem       string           // if not empty, it stands for Name in File
	companions *movedCompanions // or nil
	marker     string           // if not empty, this is a marker of companions, and that is its File
}

// Errors that callers tell apart.
var (
	ErrAbsent = errors.New("no such record")
	// ErrSkipped is an ErrAbsent for a directory that an edit inside could make a record.
	ErrSkipped    = fmt.Errorf("its format skips it: %w", ErrAbsent)
	ErrRefused    = errors.New("it is never removed")
	ErrUnfinished = errors.New("there is more to delete")
	ErrChanged    = errors.New("the record has changed")
	ErrBusy       = dirfd.ErrInUse
	ErrLocked     = errors.New("somebody has its file open or locked")
	ErrDisplaced  = errors.New("what was captured is not the record that was judged, and cannot be put back")
	ErrLeftovers  = errors.New("something stays")
	ErrTooMany    = fmt.Errorf("it has over %d entries", MaxEntries)
)

// reworded is one of those errors with a text of its own.
type reworded struct {
	kind error
	text string
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.kind }

// WholeError is a failure that every record of a store would meet.
type WholeError struct{ Err error }

func (e WholeError) Error() string { return e.Err.Error() }
func (e WholeError) Unwrap() error { return e.Err }

// Linger is how long the tombstone of an Unguarded record is kept. An open that
// looked the name up just before our rename ends in the tombstone, and that shows
// only once the opener has had a CPU again.
const Linger = 100 * time.Millisecond

// Prefix starts the name of everything of ours in another program's folder.
const Prefix = ".leasereap-"

// delivered takes the reason's place in the name of a tombstone that owes no event.
// Its spelling on disk is that of version 1.
const delivered leases.Reason = "spent"

// ended stands for leases.ContainerEnded in a tombstone's name, where that would not fit.
const ended leases.Reason = "ended"

// LongestName is the longest that leaves a tombstone's name within 255 bytes.
const LongestName = 255 - len(Prefix+"."+leases.OwnerMissing+".") - 2*len(Sum{})

// File is the tombstone's name on disk. The record's own name does not end it,
// or the record's program might take it for one of its "*.json".
func (t Tombstone) File() string {
	if t.marker != "" {
		return t.marker
	}
	folder, name := "", cmp.Or(t.Stem, t.Name)
	if t.Format != nil && t.Format.Kind == formats.GitLock {
		folder, name = path.Split(name)
	}
	if len(name) > LongestName {
		name = "" // it is in the name file instead
	}
	reason := t.Reason
	if reason == leases.ContainerEnded {
		reason = ended
	}
	return folder + Prefix + name + "." + string(reason) + "." + t.Sum.String()
}

// nameFile names the file that holds a record's name that is too long for File.
func (t Tombstone) nameFile() string { return Prefix + t.Sum.String() + ".name" }

// splitTombstone undoes File, whatever the reason.
func splitTombstone(file string) (t Tombstone, ok bool) {
	rest, ours := strings.CutPrefix(file, Prefix)
	rest, digits := cutLastDot(rest)
	name, reason := cutLastDot(rest)
	sum, err := hex.DecodeString(digits)
	if !ours || err != nil || len(sum) != len(Sum{}) {
		return t, false
	}
	t.Name, t.Reason, t.Sum = name, leases.Reason(reason), Sum(sum)
	return t, true
}

// ParseTombstone is splitTombstone for the tombstones of records.
func ParseTombstone(file string) (Tombstone, bool) {
	t, _ := splitTombstone(file)
	switch t.Reason {
	case leases.OwnerExited, leases.OwnerMissing, leases.PIDReused, leases.Rebooted, leases.LockReleased, leases.Expired, leases.FreedByUser, leases.TakenOver, delivered, staged:
		return t, true
	case ended:
		t.Reason = leases.ContainerEnded
		return t, true
	default:
		return t, false
	}
}

func cutLastDot(s string) (before, after string) {
	i := strings.LastIndexByte(s, '.')
	return s[:max(i, 0)], s[i+1:]
}
