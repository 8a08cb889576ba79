package hold

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"
	"unicode/utf8"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/owner"
	"github.com/leasereap/leasereap/leases/system"
)

const maxLabel = 256

// record is owner.json, version 1. The preset "leasereap" reads it.
type record struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Token   string `json:"token"`
	Label   string `json:"label,omitempty"`
	leases.Owner
	// Machine is for macOS, where the host name follows the network.
	Machine string       `json:"machine,omitempty"`
	Command leases.Owner `json:"command,omitzero"`
	Lock    bool         `json:"lock"`
	Created time.Time    `json:"created"`
}

// draft is a complete lease under a temporary name, which one rename publishes. It
// is locked before it is published, so another process that probes the lock cannot
// make the locking fail.
type draft struct {
	record
	claim bool // it is on behalf of another process
	name  string
	id    dirfd.ID
	lock  *os.File
	// cancelSync cancels the record's delayed sync. It is nil if there is none.
	cancelSync func()
}

func (s *leaseSlot) draft(holder leases.Owner, locked bool, o Options) (*draft, error) {
	if len(o.Label) > maxLabel || !utf8.ValidString(o.Label) {
		return nil, fmt.Errorf("the label must be UTF-8 text of at most %d bytes", maxLabel)
	}
	d := &draft{record: record{
		Format: s.format.Name, Version: 1, Token: rand.Text(), Label: o.Label, Owner: holder,
		Lock: locked && !s.site.Remote(), Created: time.Now().UTC(),
	}}
	d.claim, d.name = !locked, s.draftName(d)
	err := s.folder.Dir.Mkdir(d.name)
	if err == nil {
		if err = s.fill(d, o.Share); err != nil {
			s.discard(d)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make a lease at %s: %w", s.path, err)
	}
	return d, nil
}

func (s *leaseSlot) fill(d *draft, share func(*os.File) (int, error)) error {
	dir, err := s.folder.Dir.Sub(d.name)
	if err != nil {
		return err
	}
	defer dir.Close()
	if d.Lock {
		if err = dir.Create(store.LockFile, nil); err == nil && dirfd.MovesWhileOpen {
			err = s.lock(d, d.name)
		}
	}
	if err == nil && share != nil {
		var command leases.Owner
		command.PID, err = share(d.lock)
		if err == nil {
			command, err = owner.Identify(command.PID)
		}
		d.Command = leases.Owner{PID: command.PID, Start: command.Start}
	}
	if err != nil {
		return err
	}
	if s.site.OS == "darwin" {
		d.Machine = s.site.Machine
	}
	content, err := json.MarshalIndent(d.record, "", "  ")
	if err != nil {
		return err
	}
	if err := dir.Create(s.format.Record, append(content, '\n')); err != nil {
		return err
	}
	s.handOver(d)
	info, err := dir.Info()
	d.id = info.ID
	if err != nil {
		return err
	}
	if d.claim || s.site.Exposed() || s.site.Remote() || !dirfd.MovesWhileOpen {
		return dir.Sync(s.format.Record)
	}
	return s.syncLater(d)
}

// handOver gives a lease that root takes under sudo to the owner of the home folder, who
// can then read it and take it over.
func (s *leaseSlot) handOver(d *draft) {
	for _, name := range []string{"", s.format.Record, store.LockFile} {
		system.HandOver(filepath.Join(filepath.Dir(s.absolute), d.name, name))
	}
}

// syncDelay postpones the record's sync, so that a short lease never waits for the disk.
// A power cut before the sync can leave an empty record, which is judged dead only if it
// is older than the boot. We cannot tell that on a container's volume or a network
// filesystem, so there the sync is not delayed.
const syncDelay = 100 * time.Millisecond

func (s *leaseSlot) syncLater(d *draft) error {
	dir, err := s.folder.Dir.Sub(d.name)
	if err != nil {
		return err
	}
	timer := time.AfterFunc(syncDelay, func() {
		defer dir.Close()
		_ = dir.Sync(s.format.Record) // it may have been released
	})
	d.cancelSync = func() {
		if timer.Stop() {
			dir.Close()
		}
	}
	return nil
}

// lock takes the draft's kernel lock. name is the draft's current name.
func (s *leaseSlot) lock(d *draft, name string) error {
	file, err := s.folder.OpenLock(lockedEntry(name))
	if err == nil {
		d.lock, err = file.Hold()
	}
	return err
}

func (d *draft) unlock() {
	if d.cancelSync != nil {
		d.cancelSync()
	}
	if d.lock != nil {
		dirfd.Unhold(d.lock)
		d.lock = nil
	}
}

// discard deletes a draft that was never published.
func (s *leaseSlot) discard(d *draft) {
	d.unlock()
	if dir, err := s.folder.Dir.Sub(d.name); err == nil {
		_, _ = dir.Unlink(store.LockFile), dir.Unlink(s.format.Record)
		dir.Close()
	}
	_ = s.folder.Dir.Rmdir(d.name) // if this fails, a later DeleteLeftovers removes it
}
