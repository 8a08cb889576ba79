package source

import (
	"path/filepath"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/evidence"
	"github.com/leasereap/leasereap/leases/internal/presence"
	"github.com/leasereap/leasereap/leases/internal/state"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/watcher/process"
)

// This file has what a folder holds beside its records: notes, and presence locks.

// Evidence is valid until the folder is closed.
func (f *Folder) Evidence() evidence.Folder { return evidence.Folder{Dir: f.dir, Path: f.key.Path} }

// Survey is an evidence.Folder's Survey.
func (f *Folder) Survey(e *store.Entry, site leases.Site, lock leases.Lock) leases.Facts {
	facts := f.Evidence().Survey(e, site, lock)
	// A sibling that cannot see us might take the same record for its own.
	if site.Exposed() && f.presence == nil {
		facts.Siblings = facts.Siblings.WhileUnannounced()
	}
	return facts
}

// WriteNote writes none on a network filesystem, where another boot may be another machine's.
func (f *Folder) WriteNote(e *store.Entry, owners []process.Identity) {
	if !f.site.Remote() {
		f.Evidence().WriteNote(e, owners, f.presence != nil)
	}
}

// DeleteNote follows the removal of a record.
func (f *Folder) DeleteNote(name string) {
	if f.settings.Policy.Notes {
		state.Notes(f.Evidence()).Delete(name)
	}
}

// Claim tells other containers that the record's owner runs in ours, until release. If we
// only stop serving the record, an entrypoint keeps the claim, as its container goes on.
func (f *Folder) Claim(e *store.Entry) (release func(recordStays bool)) {
	end := f.presence.Claim(evidence.ClaimKey(e))
	return func(recordStays bool) {
		if !recordStays || !presence.EndsNamespace() {
			end()
		}
	}
}

func (f *Folder) announce() {
	if f.presence == nil && f.site.Exposed() && f.settings.Notifier != nil {
		f.presence = presence.InFolder(f.dir)
	}
}

// Leave ends our presence in the folder, until the next Open.
func (f *Folder) Leave(recordsStay bool) {
	if recordsStay {
		f.presence.Abandon()
	} else {
		f.presence.Release()
	}
	f.presence = nil
}

// Announce makes us present where the branch's records are or will be, if other
// containers may use that place.
func (b Branch) Announce() presence.Locks {
	if _, contained, _ := evidence.Here(); !contained || b.Source.Formats[0].LearnsOwners() {
		return nil
	}
	scope, namesRecords := presence.Folder, b.Source.namesRecords()
	if b.Pattern != "" && (len(b.rest) > 0 || !namesRecords) {
		scope = presence.Tree
	}
	locks := presence.OnPath(b.Path, scope, evidence.Exposed)
	if b.Pattern == "" && (namesRecords || b.Source.inDatabase()) && !isFolder(b.Path) {
		locks = append(locks, presence.OnPath(filepath.Dir(b.Path), presence.Folder, evidence.Exposed)...)
	}
	return locks
}
