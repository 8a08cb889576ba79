package lifecycle

import (
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/watcher/process"
)

// How long we wait for things.
const (
	// SettleTime is how long a record may be torn before that is news: some
	// programs write in place.
	SettleTime = 2 * time.Second
	// Patience is how long a guard may be busy before that is a failure, and the
	// longest grace that a sweep waits for. It outlasts a guard left by a crash.
	Patience = 8 * time.Second
	// BusyRetry caps the back-off until then, and SlowRetry that after a failure.
	BusyRetry = 100 * time.Millisecond
	SlowRetry = 5 * time.Second
	// EndTime is how long a container's processes are given to die. Its entrypoint
	// drops its presence lock just before the kernel kills them.
	EndTime = 500 * time.Millisecond
	// ClaimTime is how long another container's sidecar is given to claim a new record.
	ClaimTime = 500 * time.Millisecond
	// maxHeartbeat is how soon a rewrite with the same pid is taken to be the same owner's.
	maxHeartbeat = time.Minute
)

// Policy is how the sources that cover a record want it treated.
type Policy struct {
	Keep Keep
	// Grace delays a removal, and Linger the deletion of the tombstone.
	Grace, Linger time.Duration
	// ExpireAfter, if not zero, is the age at which an unknown record counts as dead.
	ExpireAfter time.Duration
	// PollInterval is how often to look where no notice will come.
	PollInterval time.Duration
	// Once is for a single pass: nothing is pinned, and only short timers are set.
	Once bool
	// Notes asks for a Note on each version whose owner is seen alive.
	Notes bool
}

// Keep is why a dead record is only reported. The zero Keep has it removed.
type Keep struct {
	Why KeepReason
	// Rule is the store's reason for a record that is Protected.
	Rule string
}

// Stays reports whether k has a reason.
func (k Keep) Stays() bool { return k.Why != 0 }

// KeepReason is the kind of a Keep.
type KeepReason uint8

// The reasons.
const (
	Protected          KeepReason = iota + 1 // a rule of the store's forbids the removal
	SourceReports                            // its source only reports
	OtherSourceReports                       // another source that covers it does
	DryRun
	Needed // its content says that its program needs it
	Unseen // its site has leases.SeenOnly, and we never saw its owner
)

// Record is all that is remembered about one name, or about one tombstone.
type Record struct {
	// Entry is the last version that was read.
	store.Entry
	Verdict leases.Verdict
	History History
	// Due, if not zero, is when the record wants a Timer. Awaited says that a first
	// pass is not over until then.
	Due     time.Time
	Awaited bool
	State   State

	search      bool          // the evidence lacks the processes in containers
	sibling     bool          // another container is present, and leaves with no notice
	claimable   bool          // see Claimable
	claimed     bool          // another container has claimed this version
	seenOnly    bool          // its site has leases.SeenOnly
	running     int           // the pid of a named process that may be running, or 0
	reason      leases.Reason // of the removal
	since       time.Time     // when it was first found unreadable, or dead
	siblingEnds *time.Time    // when the processes of a sibling that has left are surely dead
	retry       Backoff
	lastReport  lastReport
}

// NewRecord is a name that has not been read yet. Give it Changed.
func NewRecord(name string) Record {
	return Record{Entry: store.Entry{Name: name}, State: Judging}
}

// NewTombstone is a tombstone that a listing has found. Give it Changed.
func NewTombstone() Record { return Record{State: Recovering} }

type lastReport struct {
	kind   ReportKind
	reason leases.Reason
}

// History is what we have seen of a record's possible owners.
type History struct {
	// Pinned are being watched.
	Pinned []process.Identity
	// Gone have been reported as exited, though a look may yet show them.
	Gone []process.Identity
	// Watched is set once a possible owner has been pinned, and Exited once the last has exited.
	// Witnessed is set if the record came to name this owner while we watched.
	Watched, Exited, Witnessed bool

	confirmed  bool               // we have seen the owner, so its pid is one of ours
	ours       bool               // the same, but on evidence that holds only for this version
	seen       bool               // we have seen a process that could have written this version, or a note has
	noted      bool               // this version has its note
	mustPoll   bool               // a possible owner's exit may go unheard
	lost       []process.Identity // possible owners whose pins failed or ended
	exitedOnce []process.Identity // hidden, with one exit since this version was read
	lastExit   time.Time          // when we heard of the last exit
	of         recordedOwner      // whom all this is about
}

// AddTo puts the history into a record's facts.
func (h History) AddTo(f *leases.Facts) {
	switch {
	case h.Exited:
		f.Sight = leases.SeenToExit
	case h.Watched:
		f.Sight = leases.Watched
	}
	if h.Witnessed {
		f.OwnerNamed = leases.DuringWatch
	}
}

type recordedOwner struct {
	pid       int
	start     uint64
	namespace string
}
