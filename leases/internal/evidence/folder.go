package evidence

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/presence"
	"github.com/leasereap/leasereap/leases/internal/state"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/watcher/process"
)

// Folder is where a record lies. The zero Folder is for a process that has no record.
type Folder state.Notes

// Survey returns the facts about a record that its folder holds: its kernel lock, its
// note, and which other containers are there. Call it after the record has been
// read, since a container is present before it writes.
func (f Folder) Survey(e *store.Entry, site leases.Site, lock leases.Lock) leases.Facts {
	facts := leases.Facts{Site: site, User: ourUser}
	if user, err := strconv.Atoi(e.UID); err == nil {
		facts.User = user
	}
	if facts.User != ourUser && hidesUsers() {
		facts.UserVisibility = leases.Invisible
	}
	if !site.Remote() {
		facts.Lock = lock
	}
	if f.Dir == nil || facts.Lock != leases.NoLock {
		return facts
	}
	if e.Format.Kind == formats.GitLock {
		if e.Ownerless && !site.Remote() && !site.Exported() && (!site.Exposed() || site.PIDSpace == leases.SharedPIDSpace) && leftByEarlierBoot(e, site) {
			facts.Content = leases.LostInCrash
		}
		return facts
	}
	if site.Exposed() {
		facts.Siblings = presence.Look(f.Dir, f.Path)
	}
	if facts.Siblings.Present() && lifecycle.Claimable(e.Record, site) && presence.Claimed(f.Dir, ClaimKey(e)) {
		facts.Claim = leases.ClaimedBySibling
	}
	if site.Remote() {
		return facts
	}
	n := state.Notes(f).Read(e)
	if n != nil && n.Sum == e.Sum.String() {
		facts.Note = f.interpret(n, site)
	}
	if e.Blank && site.Arrived != leases.DuringWatch {
		// A lock library's file or a pid file may be empty on purpose. A container cannot
		// see the steps of the clock before its start, so it cannot date the boot for others.
		byAge := !e.Format.AnyName && (!site.Exposed() || site.PIDSpace == leases.SharedPIDSpace && !facts.Siblings.Present())
		if n != nil && f.earlierBoot(n) && !e.Written.After(n.Written) || byAge && f.predatesBoot(e) {
			facts.Content = leases.LostInCrash
		}
	}
	return facts
}

var ourUser = os.Geteuid()

// hidesUsers leaves out Android, which has no containers for an owner to be hidden in.
var hidesUsers = sync.OnceValue(func() bool {
	m, _ := process.Here()
	return m.HidesUsers && runtime.GOOS == "linux"
})

// ClaimKey names a record and its owner in the same way in every container.
func ClaimKey(e *store.Entry) string {
	return fmt.Sprint(e.Name, " ", e.Owner.PID, " ", e.Owner.Start.Value)
}

// observer is this process, as a note names it.
var observer = sync.OnceValue(func() state.Observer {
	m, _ := process.Here()
	_, toMachine, _ := process.TimeShifts(os.Getpid())
	return state.Observer{Boot: m.Boot, ContainerBoot: containerBoot(m), Namespace: m.Namespace, Presence: presence.Own(), TimeOffset: -toMachine}
})

// earlierBoot reports whether a note was written before the machine's last boot.
func (f Folder) earlierBoot(n *state.Note) bool {
	us := observer()
	if n.Boot == us.Boot || n.Boot == "" || us.Boot == "" || n.ContainerBoot || us.ContainerBoot || f.fate(n) == presence.Running {
		return false
	}
	// Any sandbox can show a boot id of its own, so between it and the host the clock has to agree.
	sandboxAndHost := (n.Namespace == process.InitialNamespace) != (us.Namespace == process.InitialNamespace)
	inThisBoot := n.Written.After(bootTime()) && n.Written.Before(time.Now())
	return !sandboxAndHost || !inThisBoot
}

// interpret returns nil for a note that cannot be related to this boot.
func (f Folder) interpret(n *state.Note, site leases.Site) *leases.Note {
	us := observer()
	result := &leases.Note{Rebooted: f.earlierBoot(n), Shift: n.TimeOffset - us.TimeOffset}
	switch {
	case result.Rebooted:
	case n.Boot != us.Boot:
		return nil
	case n.Namespace == us.Namespace: // two cannot have one number at once
		result.Here, result.Ended = true, n.Presence != us.Presence
	default:
		result.Ended = f.fate(n) == presence.Ended
	}
	for _, o := range n.Owners {
		result.Owners = append(result.Owners, leases.Owner{
			PID: o.PID, Start: leases.Fingerprint{OS: site.Kernel(), Value: o.Start}, Boot: n.Boot, Namespace: n.Namespace,
		})
	}
	return result
}

func (f Folder) fate(n *state.Note) presence.Fate {
	switch {
	case n.FolderLock != 0:
		return presence.FateByFolder(n.Presence, n.FolderLock, f.Dir)
	case n.VolumeLock != 0:
		return presence.FateByVolume(n.Presence, n.VolumeLock, f.Dir, f.Path)
	default:
		return presence.Unknown
	}
}

// predatesBoot asks for the time of the file's last change as well, which no program
// can set back.
func (f Folder) predatesBoot(e *store.Entry) bool {
	file, err := e.OpenFile(f.Dir)
	if err != nil {
		return false
	}
	defer file.Close()
	changed, err := file.ChangeTime()
	boot := bootTime()
	return err == nil && e.Written.Before(boot) && changed.Before(boot)
}

// leftByEarlierBoot allows for steps of the clock.
func leftByEarlierBoot(e *store.Entry, site leases.Site) bool {
	c := process.Now()
	f := leases.Facts{Site: site, Clock: leases.Clock{Drift: c.Drift, DriftKnown: c.DriftKnown, DriftIsMinimum: c.DriftIsMinimum}}
	return bootTime().Sub(e.Written) > f.Margin(e.Written)
}

// NotedOwners returns the owners in the note on this very version, if we can tell whether they have exited.
func (f Folder) NotedOwners(e *store.Entry, site leases.Site) []leases.Owner {
	if n := state.Notes(f).Read(e); n != nil && n.Sum == e.Sum.String() {
		if note := f.interpret(n, site); note != nil && (note.Here || note.Ended || note.Rebooted) {
			return note.Owners
		}
	}
	return nil
}

// WriteNote notes every process that could own a record. present says that we hold
// a presence lock on the folder.
func (f Folder) WriteNote(e *store.Entry, ids []process.Identity, present bool) {
	us := observer()
	if info, err := f.Dir.Info(); err == nil && present && presence.EndsNamespace() {
		us.FolderLock = info.ID.Inode
	} else if m, _ := process.Here(); m.Contained {
		us.VolumeLock = presence.Volume(f.Dir, f.Path)
	}
	var owners []state.Owner
	for _, id := range ids {
		owners = append(owners, state.Owner(id))
	}
	// Only a note from the owner's own container can tell when that has ended.
	if old := state.Notes(f).Read(e); old != nil && old.Sum == e.Sum.String() && old.Boot == us.Boot &&
		(f.fate(old) == presence.Running || old.Observer == us && slices.Equal(old.Owners, owners)) {
		return
	}
	state.Notes(f).Write(e, us, owners)
}
