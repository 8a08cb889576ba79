package records

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/git"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/watcher/process"
)

// candidateSources each answer "who could own this record?", or give no answer for a record that
// they do not apply to. A new kind of lock needs one more, and no command changes.
var candidateSources = []func(subject) []lifecycle.Candidates{recordedOwners, fileUsers, socketServers, gits, programs}

// subject is the record that candidates are sought for.
type subject struct {
	*lifecycle.Case
	// folder is nil for a row.
	folder *store.Folder
	// files are the record, and the entries in it, by name.
	files     map[string]dirfd.Info
	openFiles *process.OpenFiles
	// check is the store's Check.
	check   func() error
	refusal string
}

// gather adds what Diagnose needs beside the verdict.
func (r *Record) gather(c *lifecycle.Case, openFiles *process.OpenFiles, check func() error) {
	s := subject{Case: c, openFiles: openFiles, check: check, refusal: r.terms.Refusal}
	s.folder = store.FolderOf(r.terms.Store)
	if s.refusal != store.GitsLock || !s.isGitsLock() {
		c.Protection = s.refusal
	}
	if s.folder != nil {
		s.files = filesOf(s.folder.Dir, c.Name)
		c.Protection, c.OtherFiles = cmp.Or(c.Protection, s.folder.Obstacle(c.Entry)), s.folder.OtherFiles(c.Entry)
	}
	r.touches = r.touches.Update(s.lastTouch(), time.Now())
	c.Touches = r.touches
	for _, find := range candidateSources {
		c.Answers = append(c.Answers, find(s)...)
	}
}

// maxFiles is more than any lock directory holds.
const maxFiles = 1000

func filesOf(folder *dirfd.Dir, name string) map[string]dirfd.Info {
	files := map[string]dirfd.Info{}
	if dir, err := folder.Sub(name); err == nil {
		defer dir.Close()
		for inner, err := range dir.Names() {
			if err != nil || len(files) == maxFiles {
				break
			}
			files[inner], _ = dir.Stat(inner)
		}
	}
	files[name], _ = folder.Stat(name)
	return files
}

// lastTouch is the newest time of a record and the files in it.
func (s subject) lastTouch() time.Time {
	newest := s.Written
	for _, file := range s.files {
		if file.ModTime.After(newest) {
			newest = file.ModTime
		}
	}
	return newest
}

// coverage says whether we can see every process that may use the record.
func (s subject) coverage() lifecycle.Coverage {
	if s.Facts.Sharing != 0 && s.Facts.PIDSpace != leases.SharedPIDSpace || s.Facts.UserVisibility == leases.Invisible {
		return lifecycle.SomeUnseen
	}
	return lifecycle.AllSeen
}

// LockHolderArgument is the first argument of hold's lock holder. That process keeps the lock for
// hold's command and its descendants, so a user is told of those in its place.
const LockHolderArgument = "__lock-holder"

func isLockHolder(pid int) bool {
	args := process.Args(pid)
	return len(args) > 1 && args[1] == LockHolderArgument
}

// describe keeps a pid of 0, which stands for a process that we cannot find.
func describe(pids []int) (processes []process.Details) {
	for _, pid := range slices.Compact(slices.Sorted(slices.Values(pids))) {
		p, ok := process.Describe(pid)
		if isLockHolder(p.Parent) { // show hold's command as hold's own child
			lockHolder, _ := process.Describe(p.Parent)
			p.Parent, p.ParentName = lockHolder.Parent, lockHolder.ParentName
			p.Orphan = lockHolder.ParentName != lockHolder.Name // hold has gone
		}
		if ok || pid == 0 {
			processes = append(processes, p)
		}
	}
	return processes
}

func recordedOwners(s subject) []lifecycle.Candidates {
	answer := lifecycle.RecordedOwners(s.Record, s.Facts)
	var pids []int
	for _, p := range answer.Processes {
		pids = append(pids, p.PID)
	}
	answer.Processes = describe(pids)
	if len(answer.Processes) < len(pids) { // one has just exited, and the verdict may be out of date
		answer.Coverage = lifecycle.SomeUnseen
	}
	return []lifecycle.Candidates{answer}
}

// fileUsers finds those who have a lock on the record or on a file in it. If there is none, it
// finds those who have one open; otherwise they are only waiting.
func fileUsers(s subject) []lifecycle.Candidates {
	var lockers, openers []int
	for name, file := range s.files {
		path := filepath.Join(s.folder.Path, s.Name)
		if name != s.Name {
			path = filepath.Join(path, name)
		}
		for _, user := range s.openFiles.Users(path, file.ID) {
			switch {
			case user.PID == os.Getpid():
			case !user.Locks:
				openers = append(openers, user.PID)
			case isLockHolder(user.PID):
				lockers = append(lockers, process.Descendants(user.PID)...)
			default:
				lockers = append(lockers, user.PID)
			}
		}
	}
	// The kernel may tell of a lock whose holder it does not show.
	if len(lockers)+len(openers) == 0 && s.Verdict().State != leases.Alive && !s.files[s.Name].Socket && errors.Is(s.check(), store.ErrLocked) {
		lockers = []int{0}
	}
	if len(lockers) > 0 {
		return []lifecycle.Candidates{{Basis: lifecycle.HoldsLock, Processes: describe(lockers), Coverage: s.coverage()}}
	}
	return []lifecycle.Candidates{{Basis: lifecycle.HasOpen, Processes: describe(openers), Coverage: s.coverage()}}
}

// socketServers applies to a socket, in whatever format it was read.
func socketServers(s subject) (answers []lifecycle.Candidates) {
	if !s.files[s.Name].Socket {
		return nil
	}
	answer := lifecycle.Candidates{Basis: lifecycle.BoundSocket, Coverage: s.coverage()}
	if s.folder.Dir.ProbeSocket(s.folder.Path, s.Name) != dirfd.Unbound {
		answer.Processes = describe(s.openFiles.BoundTo(filepath.Join(s.folder.Path, s.Name)))
		if len(answer.Processes) == 0 {
			answer.Processes = describe([]int{0})
		}
	}
	return []lifecycle.Candidates{answer}
}

func (s subject) isGitsLock() bool {
	return s.Format.Kind == formats.GitLock || s.refusal == store.GitsLock && s.folder != nil && s.Format.Record == ""
}

// gits applies to a lock of git's, in whatever format it was read.
func gits(s subject) []lifecycle.Candidates {
	if !s.isGitsLock() {
		return nil
	}
	lock := git.Lock{Path: filepath.Join(s.folder.Path, s.Name), Written: s.Written}
	if !s.Facts.Remote() { // a server may give every file to one user
		lock.User = s.UID
	}
	return []lifecycle.Candidates{{Basis: lifecycle.RunsGit, Processes: lock.PossibleOwners(), Coverage: s.coverage()}}
}
