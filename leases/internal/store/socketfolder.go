package store

import (
	"cmp"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/watcher/process"
)

// SocketFolder is a Store of Unix sockets. They name nobody, but one that we have seen bound is
// a record of the processes that held it.
type SocketFolder struct {
	*Folder
	// OursOnly leaves out another user's socket, and a bound one whose holders we cannot find.
	OursOnly bool
	// Noted returns the owners that an earlier run has noted for this very socket.
	Noted func(*Entry) []leases.Owner

	known     map[string]knownSocket
	openFiles *process.OpenFiles // or nil; it serves the sockets that are older than readAt
	readAt    time.Time
}

type knownSocket struct {
	sum     Sum
	holders []process.Identity // the oldest first
	server  process.Invocation // of the oldest
}

// EndPass implements Store.
func (s *SocketFolder) EndPass() {
	s.Folder.EndPass()
	s.openFiles = nil
}

// List implements Store. It goes by the types in the listing, since a temporary folder may
// have very many other files.
func (s *SocketFolder) List() iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		entries, err := os.ReadDir(s.Path)
		for _, entry := range entries {
			_, tombstone := ParseTombstone(entry.Name())
			if entry.Type() == fs.ModeSocket && (tombstone || s.Matches(entry.Name())) && !yield(Listed{entry.Name(), tombstone}, nil) {
				return
			}
		}
		if err != nil {
			yield(Listed{}, err)
		}
	}
}

// Notice implements Store. Nobody writes to a socket's file.
func (s *SocketFolder) Notice(name string, written bool) Change {
	if written || !s.Matches(name) {
		return Nothing
	}
	return OneRecord
}

// Read implements Store.
func (s *SocketFolder) Read(name string) (Entry, error) {
	e, err := s.Folder.Read(name)
	if err != nil || s.OursOnly && e.UID != strconv.Itoa(os.Geteuid()) {
		delete(s.known, name)
		return Entry{}, ErrAbsent
	}
	known := s.known[name]
	if known.sum == e.Sum && known.holders != nil {
		e.SetOwners(ownersHere(known.holders), leases.ByBoundSocket)
		return e, nil
	}
	if s.Dir.ProbeSocket(s.Path, name) == dirfd.Unbound {
		if noted := s.Noted(&e); noted != nil {
			e.SetOwners(noted, leases.ByBoundSocket)
		}
		return e, nil
	}
	if known.sum != e.Sum {
		s.findHolders(e)
	}
	if holders := s.known[name].holders; holders != nil {
		e.SetOwners(ownersHere(holders), leases.ByBoundSocket)
	} else if s.OursOnly {
		return Entry{}, ErrAbsent
	}
	return e, nil
}

func (s *SocketFolder) findHolders(e Entry) {
	if s.openFiles == nil || s.readAt.Sub(e.Written) < time.Second {
		s.readAt, s.openFiles = time.Now(), process.ReadOpenFiles()
	}
	var holders []process.Identity
	for _, pid := range s.openFiles.BoundTo(filepath.Join(s.Path, e.Name)) {
		if p := process.Inspect(pid); p.State == process.Running && !slices.Contains(holders, p.Identity) {
			holders = append(holders, p.Identity)
		}
	}
	slices.SortFunc(holders, func(a, b process.Identity) int { return cmp.Or(cmp.Compare(a.Start, b.Start), a.PID-b.PID) })
	if s.known == nil {
		s.known = map[string]knownSocket{}
	}
	known := knownSocket{sum: e.Sum, holders: holders}
	if len(holders) > 0 {
		known.server = process.InvocationOf(holders[0].PID)
	}
	s.known[e.Name] = known
}

// Lock implements Store: it says whether anything is bound to a socket whose holders we do not know.
func (s *SocketFolder) Lock(e Entry) leases.Lock {
	if !e.Ownerless {
		return leases.NoLock
	}
	switch binding := s.Dir.ProbeSocket(s.Path, e.Name); {
	case binding == dirfd.Bound:
		return leases.Held
	case binding == dirfd.Unbound && !dirfd.InUpperLayer(s.Path):
		return leases.Free
	default:
		return leases.NoLock
	}
}

// Check implements Store.
func (s *SocketFolder) Check(e Entry) error {
	if err := s.checkUnbound(e); err != nil {
		return err
	}
	return s.Folder.Check(e)
}

// Capture implements Store.
func (s *SocketFolder) Capture(e Entry, a Attempt) (Tombstone, error) {
	if err := cmp.Or(s.checkUnbound(e), s.checkForks(e, a.LastExit)); err != nil {
		return Tombstone{Entry: e}, err
	}
	t, err := s.Folder.Capture(e, a)
	if err == nil {
		delete(s.known, e.Name)
	}
	return t, err
}

// checkUnbound returns ErrChanged for a socket that has passed to other processes, such as a
// daemon's child. The next Read looks for them.
func (s *SocketFolder) checkUnbound(e Entry) error {
	if s.Dir.ProbeSocket(s.Path, e.Name) != dirfd.Bound {
		return nil
	}
	delete(s.known, e.Name)
	s.openFiles = nil
	return ErrChanged
}

// checkForks returns ErrChanged if the server has left a fork that has closed the socket, as one
// does that is shutting down. The next Read gives it as an owner. A process that started with or
// after the last exit is the server's next run instead.
func (s *SocketFolder) checkForks(e Entry, lastExit time.Time) (err error) {
	known := s.known[e.Name]
	if known.sum != e.Sum || known.holders == nil || lastExit.IsZero() {
		return nil
	}
	clock := process.Now()
	for _, pid := range process.PIDs() {
		p := process.Inspect(pid)
		meanwhile := p.State == process.Running && p.Start >= known.holders[0].Start && clock.Started(p.Start).Before(lastExit.Add(-leases.Grain))
		if meanwhile && !slices.Contains(known.holders, p.Identity) && known.server.Matches(pid) {
			known.holders, err = append(known.holders, p.Identity), ErrChanged
		}
	}
	s.known[e.Name] = known
	return err
}
