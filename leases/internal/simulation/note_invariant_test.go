package simulation

import (
	"slices"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// This file has the fifth invariant, on notes and presence.

// noteDuties are what one worker owes.
type noteDuties struct {
	written  [len(recordNames)]store.Sum // the last version that it has noted
	obsolete [len(recordNames)]*note     // its record was removed
	// excused is set once an Open has failed, which may cost a write or a deletion.
	excused bool
}

// checkNote checks that a note would mislead no sidecar that reads it.
func (f *fakeFolder) checkNote(name string, n *note) {
	w, file, path := f.world, f.folder().files[slot(name)], f.folder().path(name)
	f.notes.written[slot(name)] = n.sum
	if w.dryRun {
		w.violated(noteInDryRun, path)
	}
	// The new note would hide that from provablyDead.
	if old := f.folder().noteOn(name, n.sum); old != nil && (old.boot != w.boot || old.by != w.here && old.by.number == w.here.number) {
		w.violated(deadRecordStays, path, "it is noted as alive after its boot or container")
	}
	// A note on a twin's record is wrong, and the sibling's claim has to make up for it.
	if file == nil || file.sum != n.sum || w.isUndetectable(file.version) || file.hasTwin() {
		return
	}
	for _, p := range file.owners {
		if p.alive() && (!p.namespace.inSight || !n.lists(p)) {
			w.violated(noteLacksOwner, path, p.name)
		}
	}
}

// checkPresence follows every step: a sibling may look at any time.
func (s *server) checkPresence() {
	f := s.folder()
	for i, n := range f.notes {
		if n != nil && n.endsWithLock && n.by == s.world.here && n.during == s.sidecar && s.lockUsers == 0 && f.files[i] != nil && f.files[i].sum == n.sum {
			s.world.violated(presenceDropped, f.path(recordNames[i]))
		}
	}
}

// checkClaims checks that we tell a sibling of each owner that it could take for its own.
func (s *server) checkClaims() {
	f := s.folder()
	for i, file := range f.files {
		seen := &s.seen[i]
		due := file != nil && seen.verdict.Reason == leases.Confirmed && lifecycle.Claimable(file.Record, s.world.siteOf(f))
		if due && s.claims[i] != 1 || s.claims[i] > 0 && (file == nil || !s.world.mayOwn(file.version, (*proc).alive) && file.Problem == "") {
			s.world.violated(claimWrong, f.path(recordNames[i]))
		}
	}
}

func (s *server) checkNotesDeleted() {
	for i, n := range s.notes.obsolete {
		if n != nil && n == s.folder().notes[i] && !s.notes.excused {
			s.world.violated(noteStays, s.folder().path(recordNames[i]))
		}
	}
}

// checkNotesWritten spares a record that a hidden process may own: no note can name that.
func (s *server) checkNotesWritten() {
	w := s.world
	for i, file := range s.folder().files {
		seen := &s.seen[i]
		alive := seen.verdict.Reason == leases.Confirmed || seen.verdict.Reason == leases.Unconfirmed && s.folder().site != "project"
		if file == nil || seen.State != lifecycle.Watching || !alive || !w.policyOf(s.folder()).Notes || s.notes.excused || s.notes.written[i] == file.sum {
			continue
		}
		if !slices.ContainsFunc(w.processes, func(p *proc) bool { return p.hidden && names(file.version, p) }) && !seen.hiddenPinned {
			w.violated(noteMissing, s.folder().path(recordNames[i]))
		}
	}
}
