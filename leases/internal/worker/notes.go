package worker

import (
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/watcher/process"
)

// Notes are written and deleted when there is nothing else to do, or when very many
// wait. No exit waits for more than one of them.

// noteJob is a note to write, or with no record, one to delete.
type noteJob struct {
	name   string
	record *record
	sum    store.Sum
	owners []process.Identity
}

func (w *Worker) queueNote(r *record, owners []process.Identity) {
	r.noted, w.notes = true, append(w.notes, noteJob{r.Name, r, r.Sum, owners})
}

// nameFreed follows the removal of a record, by us or by its program. One that we
// remove may have a note on an earlier version, which no Survey shows.
func (w *Worker) nameFreed(r *record) {
	r.freed = true
	if r.noted || r.tombstone != nil {
		w.notes = append(w.notes, noteJob{name: r.Name})
	}
}

func (w *Worker) noteNext() {
	switch j := pop(&w.notes); {
	case w.folder.Open() != nil:
	case j.record == nil:
		w.folder.DeleteNote(j.name)
	case j.sum == j.record.Sum && !j.record.freed:
		w.folder.WriteNote(&j.record.Entry, j.owners)
	}
}
