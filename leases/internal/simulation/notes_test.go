package simulation

import (
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/watcher/process"
)

// This file has notes and presence locks, as packages source and evidence use them.

// note is kept under its record's name, as for a link or a row. An extended
// attribute would go with its file, and so ask less of the worker.
type note struct {
	sum     store.Sum
	written time.Time
	boot    int
	by      *namespace
	// endsWithLock says that the namespace ends with its presence lock on the folder.
	endsWithLock bool
	owners       []process.Identity
	// during is our sidecar at the time. Any later one is sure to read the note.
	during *sidecar
}

// noteOn returns the note on this very version, or nil.
func (f *folder) noteOn(name string, sum store.Sum) *note {
	if n := f.notes[slot(name)]; n != nil && n.sum == sum {
		return n
	}
	return nil
}

func (n *note) lists(p *proc) bool {
	return slices.ContainsFunc(n.owners, func(id process.Identity) bool { return id.Start == p.start })
}

// siblingIn returns the sibling whose presence lock we can find in a folder, or nil.
func (w *world) siblingIn(f *folder) *namespace {
	if w.sibling != nil && w.sibling.present && w.exposed(f) {
		return w.sibling
	}
	return nil
}

// claimDelay is how long the sibling's leasereap takes to read a new record.
const claimDelay = 200 * time.Millisecond

func (w *world) siblingClaims(v *version) bool {
	return w.now.Sub(v.Written) >= claimDelay && slices.ContainsFunc(v.owners, func(p *proc) bool { return p.alive() && p.namespace == w.sibling })
}

// survey does as evidence.Folder's Survey.
func (w *world) survey(f *folder, e *store.Entry, site leases.Site, lock leases.Lock) leases.Facts {
	facts := leases.Facts{Site: site, Lock: lock}
	if lock != leases.NoLock {
		return facts
	}
	if sibling := w.siblingIn(f); sibling != nil {
		facts.Siblings = leases.LastingSibling
		if sibling.role == entrypoint {
			facts.Siblings = leases.Sibling
		}
	}
	if file := f.files[slot(e.Name)]; file != nil {
		facts.User = file.owners[0].user
		if facts.Siblings.Present() && lifecycle.Claimable(e.Record, site) && w.siblingClaims(file.version) {
			facts.Claim = leases.ClaimedBySibling
		}
	}
	if n := f.noteOn(e.Name, e.Sum); n != nil {
		facts.Note = w.interpret(n)
	}
	if n := f.notes[slot(e.Name)]; e.Blank && site.Arrived != leases.DuringWatch {
		if n != nil && n.boot != w.boot && !e.Written.After(n.written) || !e.Format.AnyName && e.Written.Before(w.bootTime) {
			facts.Content = leases.LostInCrash
		}
	}
	return facts
}

func (w *world) interpret(n *note) *leases.Note {
	result := &leases.Note{Rebooted: n.boot != w.boot}
	switch {
	case result.Rebooted:
	case n.by.number == w.here.number:
		result.Here, result.Ended = true, n.by.id != w.here.id
	default:
		result.Ended = n.endsWithLock && !n.by.present
	}
	for _, id := range n.owners {
		result.Owners = append(result.Owners, leases.Owner{PID: id.PID, Start: leases.Fingerprint{OS: "linux", Value: id.Start}})
	}
	return result
}

// writeNote leaves the note of an entrypoint that still runs.
func (w *world) writeNote(f *folder, name string, n note) bool {
	n.boot, n.during = w.boot, w.sidecar
	if old := f.noteOn(name, n.sum); old != nil && old.boot == n.boot {
		stillRuns := old.endsWithLock && (old.by.present || old.by == w.here)
		if stillRuns || old.by == n.by && old.endsWithLock == n.endsWithLock && slices.Equal(old.owners, n.owners) {
			return false
		}
	}
	f.notes[slot(name)] = &n
	return true
}

// writeSiblingNotes has the sibling note its live records in a folder. Its notes are
// right, as checkNote demands of ours.
func (w *world) writeSiblingNotes(f *folder) (wrote bool) {
	ns := w.sibling
	if ns == nil || !ns.present || f.site == "local" && !ns.inSight {
		return false
	}
	for i, file := range f.files {
		if file == nil || file.Problem != "" || file.skipped || f.format.Locked != nil || f.format.LearnsOwners() {
			continue
		}
		n := note{sum: file.sum, written: file.Written, by: ns, endsWithLock: ns.role == entrypoint}
		for _, p := range file.owners {
			if p.alive() && p.namespace == ns {
				n.owners = append(n.owners, process.Identity{PID: p.pid, Start: p.start})
			}
		}
		wrote = n.owners != nil && w.writeNote(f, recordNames[i], n) || wrote
	}
	return wrote
}

func (f *fakeFolder) Survey(e *store.Entry, site leases.Site, lock leases.Lock) leases.Facts {
	facts := f.world.survey(f.opened(), e, site, lock)
	if site.Exposed() && !f.present {
		facts.Siblings = facts.Siblings.WhileUnannounced()
	}
	f.observeSurvey(e, facts)
	return facts
}

func (f *fakeFolder) WriteNote(e *store.Entry, owners []process.Identity) {
	w := f.world
	n := note{sum: e.Sum, written: e.Written, by: w.here, endsWithLock: f.present && w.here.role == entrypoint, owners: owners}
	f.checkNote(e.Name, &n)
	w.writeNote(f.opened(), e.Name, n)
}

func (f *fakeFolder) DeleteNote(name string) {
	if f.terms.Notes {
		f.opened().notes[slot(name)] = nil
	}
}

func (f *fakeFolder) Claim(e *store.Entry) (release func(recordStays bool)) {
	claims := &f.claims[slot(e.Name)]
	*claims++
	return func(bool) { *claims-- }
}

// announce takes only the worker's lock. That of a glob's fixed part is on another
// folder, where it does not show that our namespace runs.
func (f *fakeFolder) announce() {
	if !f.present && f.world.exposed(f.folder()) && !f.shared.Once && !f.folder().faults.presence.strikes() {
		f.present = true
		f.lockUsers++
	}
}

func (f *fakeFolder) Leave(recordsStay bool) {
	if f.present && (!recordsStay || f.world.here.role != entrypoint) {
		f.lockUsers--
	}
	f.present = false
}
