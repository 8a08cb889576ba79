package simulation

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// This file has the folders, and what programs do in them.

var (
	folderNames = []string{"a", "b"}
	recordNames = [...]string{"x", "y", "z"}
)

var formatsByName = map[string]*formats.Format{
	// No guard, and written in place.
	"pidfile": {Kind: "file", PID: &formats.Value{}},
	// Guarded, and edited inside, where the folder's watch does not reach. Its name
	// does not show it to be a record, so only a note tells that a power cut emptied it.
	"directory": {Kind: "directory", Record: "owner", PID: &formats.Value{}, Guard: &formats.Guard{}, AnyName: true},
	// These name nobody. They have no guard, and are never edited.
	"git-lock": {Kind: formats.GitLock, Atomic: true},
	"socket":   {Kind: formats.Socket, Atomic: true},
	// Guarded, never edited, and under a kernel lock while an owner lives.
	"lease": {Kind: "directory", Record: "owner", PID: &formats.Value{}, Guard: &formats.Guard{}, Atomic: true, Locked: &formats.Condition{}},
}

type folder struct {
	name   string
	format *formats.Format
	site   string // "local", "exposed", "vouched" (exposed, with --pid-space shared) or "project" (exposed, with SeenOnly)
	policy lifecycle.Policy
	fixed  bool // it has been used, so its format and site stay

	files      [len(recordNames)]*file
	notes      [len(recordNames)]*note
	tombstones []*tombstone
	renames    int // stands for its mtime

	guardHeld bool
	stalled   bool
	faults    struct{ open, watch, list, read, content, capture, recover, delete, presence, descriptors fault }
	// racers publish during the next Capture: one before its rename, and a second after it.
	racers []*proc
}

// file is an inode.
type file struct {
	*version
	inode   int
	open    bool  // a program has it open
	locker  *proc // the one that has it open, with a kernel lock, or nil if we cannot find it
	refused bool  // the store will not remove it
}

// version is one content of a file. It never changes.
type version struct {
	leases.Record
	sum     store.Sum
	owners  []*proc // those who really hold it, whatever can be read
	skipped bool
	blank   bool // it is empty
	sign    sign
	// showsHolders is set for a socket, and for a git's lock until its maker closes it.
	showsHolders bool
}

// sign is what shows the owner of a lock that names nobody.
type sign string

const (
	byGit       sign = "git"       // it is a git of the lock's repository
	byHeartbeat sign = "heartbeat" // it touches the lock
)

type tombstone struct {
	*file
	store.Tombstone // as its name on disk tells it
	nameOnDisk      string
	captured        time.Time
	eventWritten    bool
}

// used reports whether a program has written to it since it was judged.
func (t *tombstone) used() bool { return t.sum != t.Sum }

func slot(name string) int { return int(name[len(name)-1] - 'x') }

func (f *folder) path(name string) string { return f.name + "/" + name }

func (f *folder) repair() {
	f.guardHeld, f.racers, f.faults = false, nil, folder{}.faults
	for _, file := range f.files {
		if file != nil {
			file.open = false
		}
	}
	for _, t := range f.tombstones {
		t.open = false
	}
}

func (f *folder) fault(action string) *fault {
	all := &f.faults
	return map[string]*fault{
		"open": &all.open, "watch": &all.watch, "list": &all.list, "read": &all.read,
		"descriptors": &all.descriptors, "content": &all.content, "capture": &all.capture, "recover": &all.recover, "delete": &all.delete,
		"presence": &all.presence,
	}[action]
}

func (w *world) bootID() string { return strconv.Itoa(w.boot) }

func (w *world) exposed(f *folder) bool { return f.site != "local" && w.here.role != onHost }

func (w *world) siteOf(f *folder) leases.Site {
	site := leases.Site{OS: "linux", Boot: w.bootID(), Namespace: w.here.number}
	if w.exposed(f) {
		site.Sharing = leases.BeyondContainer
	}
	switch f.site {
	case "vouched":
		site.PIDSpace = leases.SharedPIDSpace
	case "project":
		site.Removal = leases.SeenOnly
	}
	return site
}

func (w *world) newVersion(owners []*proc) *version {
	v := &version{Record: leases.Record{Written: w.now}, owners: owners}
	w.versions++
	binary.BigEndian.PutUint32(v.sum[:], uint32(w.versions))
	return v
}

// processesNamed looks up "A" or "A+B". It returns nil unless all are alive.
func (w *world) processesNamed(names string) (found []*proc) {
	for name := range strings.SplitSeq(names, "+") {
		p := w.living(name)
		if p == nil {
			return nil
		}
		found = append(found, p)
	}
	return found
}

// compose returns a record of these owners, or nil if they could not write one. The
// form is "bare" for pids alone, "exact" for starts too, or "full" for the boot and
// the namespace as well.
func (w *world) compose(f *folder, owners []*proc, form string) *version {
	if len(owners) == 0 || f.format.LearnsOwners() || f.format.Locked != nil && form != "full" {
		return nil
	}
	// Only a project is shared with no sign of it. Elsewhere, a writer out of sight has to say where it is.
	// A vouch is always wrong about the outside, which never has a leasereap.
	ns := owners[0].namespace
	if !ns.inSight && !w.exposed(f) && f.site != "project" && form != "full" || ns == w.outside && f.site == "vouched" ||
		slices.ContainsFunc(owners, func(p *proc) bool { return p.dead || p.namespace != ns }) {
		return nil
	}
	v := w.newVersion(owners)
	for i, p := range owners {
		o := leases.Owner{PID: p.pid}
		if form != "bare" {
			o.Start = leases.Fingerprint{OS: "linux", Value: p.start}
		}
		p.lastRan = w.now
		if p.outerProc && form == "exact" {
			o.Start.Value = w.strangersStart(p)
		}
		if form == "full" {
			o.Boot, o.Namespace = w.bootID(), ns.number
		}
		if i == 0 {
			v.Owner = o
		} else {
			v.AddOwners(o)
		}
	}
	return v
}

// takeOwnerless makes a lock that names nobody.
func (w *world) takeOwnerless(path, owner string, s sign) bool {
	f, owners := w.folder(path), w.processesNamed(owner)
	if owners == nil || f.format.Locked != nil || f.format.LearnsOwners() {
		return false
	}
	v := w.newVersion(owners)
	v.Problem, v.Ownerless, v.sign = "it names no owner", true, s
	return w.publish(f, recordNames[slot(path)], v)
}

// setName gives a name to a file, or frees it with nil.
func (w *world) setName(f *folder, name string, to *file) {
	f.files[slot(name)], f.fixed = to, true
	f.renames++
	if w.sidecar != nil {
		w.sidecar.serving(f).noticeName(name, to == nil)
	}
}

func (w *world) publish(f *folder, name string, v *version) bool {
	if v != nil {
		w.setName(f, name, &file{version: v, inode: w.versions})
	}
	return v != nil
}

// edit writes to a record in place. change may return nil.
func (w *world) edit(path string, change func(*folder, *version) *version) bool {
	f := w.folder(path)
	file := f.files[slot(path)]
	if file == nil || f.format.Atomic {
		return false
	}
	v := change(f, file.version)
	if v == nil {
		return false
	}
	file.version = v
	if w.sidecar != nil {
		w.sidecar.serving(f).noticeEdit(recordNames[slot(path)], file)
	}
	return true
}

// tear is half of a write by an owner. The text may still show the pids.
func (w *world) tear(old *version, showsPIDs bool) *version {
	if old.Problem != "" || !slices.ContainsFunc(old.owners, (*proc).alive) {
		return nil
	}
	v := w.newVersion(old.owners)
	v.Problem, v.blank = "it is torn", !showsPIDs
	if showsPIDs {
		for o := range old.Owners() {
			v.AddOwners(leases.Owner{PID: o.PID})
		}
	}
	return v
}

// justCaptured returns a tombstone that a program can still reach, as it looked the
// name up before the rename.
func (w *world) justCaptured(f *folder) *tombstone {
	for _, t := range f.tombstones {
		if store.Unguarded(f.format) && (t.open || w.now.Sub(t.captured) < store.Linger) {
			return t
		}
	}
	return nil
}

func (w *world) writeToTombstone(f *folder, owners []*proc) bool {
	t := w.justCaptured(f)
	if t == nil {
		return false
	}
	v := w.compose(f, owners, "bare")
	if v == nil {
		return false
	}
	t.version = v
	if w.sidecar != nil {
		w.sidecar.serving(f).noticeTombstone(t.nameOnDisk)
	}
	return true
}
