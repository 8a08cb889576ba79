package lifecycle

import (
	"errors"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/watcher/process"
)

// InputKind is what has happened.
type InputKind uint32

// The inputs. They are bits, so that a row of the table can name several.
const (
	// These come by themselves.
	Changed InputKind = 1 << iota // the entry may have changed
	Recheck                       // judge it again, changed or not
	Exited                        // a pinned process has exited, or may have
	Timer                         // the record is Due
	Written                       // its event has been written

	// These are the results of actions.
	Content   // Read found a record
	Skipped   // Read found an entry that its format skips
	Absent    // there is nothing, or nothing more, under that name
	Evidence  // Gather and Search found these facts
	Pinned    // Pin has been done
	Removed   // Capture or Recover has a tombstone that owes its event
	Unused    // Check found the same record, and nobody using its file
	InUse     // somebody has its file open or locked
	Replaced  // the entry is not the one that was judged
	Busy      // its guard or database is held
	Refused   // it must never be removed
	Displaced // what was captured is a successor, and cannot be put back
	Failed    // any other error
	NoRoom    // its event could not be queued or written
)

// Input is one thing that has happened to a record. Each kind uses few fields.
type Input struct {
	Kind  InputKind
	Entry *store.Entry  // Content
	Facts *leases.Facts // Evidence
	// Witnessed marks Content that was written while we watched.
	Witnessed bool
	// Partial marks Evidence that a process in a container could add to.
	Partial bool
	// OtherRowRemoved marks a Busy database from which another row has just been removed.
	// It is in heavy use, and not locked for good.
	OtherRowRemoved bool
	Exit            *process.Exit // Exited
	// Gone had exited before they could be Pinned, and Unpinned could not be for
	// another reason.
	Gone, Unpinned []process.Identity
	Err            error // Busy, Refused, Displaced, Failed
}

// ResultOf turns the error of a store's Capture, Check, Recover or Delete into an
// input. success is the kind for no error.
func ResultOf(err error, success InputKind) Input {
	in := Input{Kind: Failed, Err: err}
	switch {
	case err == nil:
		in.Kind = success
	case errors.Is(err, store.ErrDisplaced):
		in.Kind = Displaced
	case errors.Is(err, store.ErrAbsent):
		in.Kind = Absent
	case errors.Is(err, store.ErrChanged):
		in.Kind = Replaced
	case errors.Is(err, store.ErrLocked):
		in.Kind = InUse
	case errors.Is(err, store.ErrBusy):
		in.Kind = Busy
	case errors.Is(err, store.ErrRefused):
		in.Kind = Refused
	}
	return in
}

// ActionKind is what the caller has to do.
type ActionKind uint8

// The actions, each with the inputs that it can result in.
const (
	Read    ActionKind = iota // Content, Skipped or Absent
	Gather                    // Evidence
	Search                    // Evidence that is not Partial; it may come later
	Pin                       // Pinned. It makes History.Pinned the watched processes
	Unpin                     // like Pin, but it only ever drops some, and has no result
	Capture                   // ResultOf(err, Removed)
	Check                     // ResultOf(err, Unused)
	Recover                   // ResultOf(err, Removed)
	Delete                    // ResultOf(err, Absent); it may come later
	Note                      // none; it may come later, or never
	Report                    // NoRoom, or for a reclaim Written; they may come later
)

// ReportKind is the event that a Report asks for.
type ReportKind uint8

// The reports.
const (
	ReportUnknown ReportKind = iota + 1
	ReportStale
	ReportReclaimed
	ReportRecovered // a reclaim that was found as a tombstone
	ReportFailure
)

// Action is one thing to do for a record.
type Action struct {
	Kind   ActionKind
	Report ReportKind
	// Reason is that of a Capture or a Report.
	Reason leases.Reason
	// Waited is how long a Capture has been tried.
	Waited time.Duration
	// LastExit, for a Capture, is when we heard of the last exit, or zero.
	LastExit time.Time
	// Owners, for a Note, are all the processes that could own this version.
	Owners []process.Identity
	// Keep is why a stale record is left in place.
	Keep Keep
	Err  error // of a ReportFailure
}
