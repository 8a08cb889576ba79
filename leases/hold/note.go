package hold

import (
	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/state"
	"github.com/leasereap/leasereap/watcher/process"
)

// A lease from Claim has no kernel lock. On a container's volume it gets a note instead,
// from which a later container can tell that the holder's container has ended.

func (s *leaseSlot) takesNotes() bool { return s.site.Exposed() && !s.site.Remote() }

func (s *leaseSlot) noteClaim(holder leases.Owner) {
	if !s.takesNotes() {
		return
	}
	if entry, err := s.folder.Read(s.name); err == nil && claimedFor(entry, holder) {
		s.waiter.Folder.WriteNote(&entry, []process.Identity{{PID: holder.PID, Start: holder.Start.Value}}, false)
	}
}

func (s *leaseSlot) deleteNote() {
	if s.takesNotes() {
		state.Notes(s.waiter.Folder).Delete(s.name)
	}
}
