package simulation

import (
	"slices"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// This file has the locks whose owners are learned, as store.GitFolder and store.SocketFolder
// learn them. What was learned outlasts a sidecar here, as a socket's note does.

// takeLearned makes a git's lock, which is open at first, or binds a socket.
func (w *world) takeLearned(path, owner string) bool {
	f, owners := w.folder(path), w.processesNamed(owner)
	if owners == nil || !f.format.LearnsOwners() {
		return false
	}
	v := w.newVersion(owners)
	v.Problem, v.Ownerless, v.showsHolders = "it names no owner", true, true
	if f.format.Kind == formats.GitLock {
		v.sign = byGit
	}
	return w.publish(f, recordNames[slot(path)], v)
}

// amend changes what is true or known of a version, which stays the same file.
func (f *file) amend(change func(*version)) {
	f.version = new(*f.version)
	change(f.version)
}

func (w *world) closeLock(path string) bool {
	f := w.folder(path)
	file := f.files[slot(path)]
	if file == nil || f.format.Kind != formats.GitLock || !file.showsHolders {
		return false
	}
	file.amend(func(v *version) { v.showsHolders = false })
	return true
}

// inherit has a live owner start a hook, or pass its socket to a child.
func (w *world) inherit(path, name string) bool {
	f, heir := w.folder(path), w.living(name)
	file := f.files[slot(path)]
	if file == nil || heir == nil || !f.format.LearnsOwners() || slices.Contains(file.owners, heir) ||
		!slices.ContainsFunc(file.owners, func(p *proc) bool { return p.alive() && p.namespace == heir.namespace && p.hidden == heir.hidden }) {
		return false
	}
	file.amend(func(v *version) { v.owners = append(slices.Clip(v.owners), heir) })
	return true
}

// learnAtRead finds the maker of a lock that is still open, or the holders of a socket.
func (w *world) learnAtRead(f *folder, file *file) {
	if file.Ownerless && file.showsHolders && (f.format.Kind == formats.Socket || file.owners[0].canBeInspected()) {
		w.learn(file)
	}
}

// learn reports whether it has found a live owner that was not known.
func (w *world) learn(file *file) bool {
	known := slices.Collect(file.Owners())
	owners := slices.Clone(known)
	for _, p := range file.owners {
		o := leases.Owner{PID: p.identity().PID, Start: leases.Fingerprint{OS: "linux", Value: p.start}, Boot: w.bootID(), Namespace: w.here.number}
		if p.canBeInspected() && !slices.Contains(known, o) {
			owners = append(owners, o)
		}
	}
	if len(owners) == len(known) {
		return false
	}
	file.amend(func(v *version) {
		e := store.Entry{Reading: formats.Reading{Record: v.Record}}
		e.SetOwners(owners, leases.ByOpenLock)
		v.Record = e.Record
	})
	return true
}

// findsHeirs is the look that comes before a removal.
func (w *world) findsHeirs(f *folder, name string) bool {
	file := f.files[slot(name)]
	return file != nil && file.KnownBy != leases.ByRecord && w.learn(file)
}

// forgetLearned follows the end of our pid namespace, in which alone the learned pids meant something.
func (w *world) forgetLearned() {
	for _, f := range w.folders {
		files := slices.Clone(f.files[:])
		for _, t := range f.tombstones {
			files = append(files, t.file)
		}
		for _, file := range files {
			if file != nil && file.KnownBy != leases.ByRecord {
				file.amend(func(v *version) {
					v.Record = leases.Record{Problem: "it names no owner", Ownerless: true, Written: v.Written}
				})
			}
		}
	}
}
