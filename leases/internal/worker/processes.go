package worker

import (
	"errors"
	"slices"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/watcher/process"
)

// This file has the actions and inputs that concern processes.

func (w *Worker) gather(r *record) {
	survey := w.survey(r)
	if !w.confirm(r, survey) {
		w.look(r, survey)
	}
	partial := lifecycle.Partial(r.Record.Record, *w.facts)
	w.feed(r, lifecycle.Input{Kind: lifecycle.Evidence, Facts: w.facts, Partial: partial})
}

func (w *Worker) survey(r *record) leases.Facts {
	survey := w.folder.Survey(&r.Entry, r.terms.Apply(*r.site), r.terms.Store.Lock(r.Entry))
	r.noted = r.noted || survey.Note != nil || survey.Content == leases.LostInCrash
	return survey
}

func (w *Worker) look(r *record, survey leases.Facts) {
	w.facts = new(w.shared.Processes.Gather(r.Record.Record, survey, r.History))
}

func (r *record) ownerIdentity() process.Identity {
	return process.Identity{PID: r.Owner.PID, Start: r.Owner.Start.Value}
}

// ifOwnerRuns returns the facts that a look would find if the record's one owner runs, or nil
// unless those confirm the record.
func (r *record) ifOwnerRuns(facts leases.Facts) *leases.Facts {
	for o := range r.Owners() {
		if o != r.Owner {
			return nil
		}
	}
	facts.Processes = []leases.Process{{PID: r.Owner.PID, Outer: r.Owner.PID, Namespace: facts.Namespace, Start: r.Owner.Start.Value}}
	r.History.AddTo(&facts)
	if r.Locks || leases.Judge(r.Record.Record, facts).Reason != leases.Confirmed {
		return nil
	}
	return &facts
}

// confirm settles the usual new record, whose one owner lives, with one look at the
// process where gathering and then pinning take two. It reports whether it did.
func (w *Worker) confirm(r *record, survey leases.Facts) bool {
	id := r.ownerIdentity()
	if w.shared.Once || r.Verdict.State != "" || w.pinned[id] != nil {
		return false
	}
	w.facts = r.ifOwnerRuns(survey)
	if w.facts == nil {
		return false
	}
	var seen process.Account
	later := len(w.queue) > 0 // other owners wait to be pinned
	if !later {
		seen = w.shared.Processes.Account(id.PID)
	}
	if !w.shared.Processes.Confirm(id, &w.Mailbox) {
		return false
	}
	if later {
		w.accounts = append(w.accounts, r)
	} else {
		w.addAccount(r, seen)
	}
	put(&w.pinned, id, []*record{r})
	r.pins = append(slices.Clip(r.pins), id)
	return true
}

// pin starts and stops watching processes, to match the record's possible owners.
func (w *Worker) pin(r *record) lifecycle.Input {
	result, wanted := lifecycle.Input{Kind: lifecycle.Pinned}, r.History.Pinned
	old := r.pins
	r.pins = nil
	for _, id := range wanted {
		if !slices.Contains(old, id) {
			seen := w.shared.Processes.Account(id.PID)
			if w.pinned[id] == nil {
				if err := w.shared.Processes.Pin(id, &w.Mailbox); errors.Is(err, process.ErrGone) {
					result.Gone = append(result.Gone, id)
					continue
				} else if err != nil {
					result.Unpinned = append(result.Unpinned, id)
					continue
				}
			}
			w.addAccount(r, seen)
			put(&w.pinned, id, append(w.pinned[id], r))
		}
		r.pins = append(r.pins, id)
	}
	for _, id := range old {
		if sharers := w.pinned[id]; sharers != nil && !slices.Contains(wanted, id) {
			w.pinned[id] = slices.DeleteFunc(sharers, func(other *record) bool { return other == r })
			if len(w.pinned[id]) == 0 {
				delete(w.pinned, id)
				w.shared.Processes.Unpin(id, &w.Mailbox)
				w.discardExit(id)
			}
		}
	}
	return result
}

// readAccount catches up on one that confirm has put off. If the owner has exited meanwhile,
// its event goes by the record's file.
func (w *Worker) readAccount() {
	if r := pop(&w.accounts); len(r.pins) == 1 && r.account == nil {
		if a, ok := w.shared.Processes.AccountIfRunning(r.pins[0]); ok {
			w.addAccount(r, a)
		}
	}
}

// addAccount keeps only what all of a record's possible owners agree on. Records share
// one value for as long as it is the same.
func (w *Worker) addAccount(r *record, a process.Account) {
	if r.account != nil {
		a = a.Common(*r.account)
	}
	if w.lastAccount == nil || *w.lastAccount != a {
		w.lastAccount = new(a)
	}
	r.account = w.lastAccount
}

// queueExit puts an exit ahead of all else, for each record that has the process pinned.
func (w *Worker) queueExit(exit process.Exit) {
	records := w.pinned[exit.Identity]
	if records == nil {
		return
	}
	delete(w.pinned, exit.Identity)
	for _, r := range records {
		if r.queued&lifecycle.Changed != 0 { // a successor may have its name already
			w.urgent = append(w.urgent, job{record: r, input: lifecycle.Changed})
		}
		w.urgent = append(w.urgent, job{r, lifecycle.Exited, &exit})
	}
	if !exit.Unsure {
		w.urgent = append(w.urgent, job{exit: &exit})
	}
}

// takeExit reports whether the record still has the pin that the exit is for.
func (w *Worker) takeExit(r *record, exit *process.Exit) bool {
	i := slices.Index(r.pins, exit.Identity)
	if i < 0 || slices.Contains(w.pinned[exit.Identity], r) {
		return false
	}
	r.pins = slices.Delete(r.pins, i, i+1)
	if !exit.Unsure {
		r.exit = exit
	}
	return true
}

// releaseExit unpins a process that has exited. Its status can be read only until
// then, so it is kept for the records whose events come later.
func (w *Worker) releaseExit(exit *process.Exit) {
	if exit.Status != nil && w.statusWanted {
		status := exit.Status()
		exit.Status = func() process.Status { return status }
	}
	w.statusWanted = false
	w.shared.Processes.Unpin(exit.Identity, &w.Mailbox)
}

// searches batches the records that wait for a look into containers. One pass over
// /proc serves all that were read before it began.
type searches struct {
	waiting []*record
	asked   []*record // those of the search that is under way, or has just ended
	count   uint32    // how many were asked for
	result  Search
	unused  int // records that have yet to use the result
}

// searchBatch is how many records may wait before the rest of the queue has been read.
const searchBatch = 1 << 12

// add does nothing for a record that waits already: an exit since its read leaves that search valid.
func (s *searches) add(r *record) {
	if r.search == 0 {
		r.search, s.waiting = s.count+1, append(s.waiting, r)
	}
}

func (s *searches) used(r *record) {
	if r.search == s.count {
		r.search = 0
	}
	s.unused--
	if s.unused == 0 {
		s.result = nil
	}
}

func (s *searches) wanted(allRead bool) bool {
	return len(s.waiting) > 0 && s.asked == nil && s.unused == 0 && (allRead || len(s.waiting) >= searchBatch)
}

func (w *Worker) search() {
	s := &w.searches
	s.asked, s.waiting = s.waiting, nil
	s.count++
	w.shared.Processes.Search(w.searched)
}

func (w *Worker) queueEvidence(result Search) {
	s := &w.searches
	for _, r := range s.asked {
		w.enqueue(r, lifecycle.Evidence)
	}
	s.result, s.unused, s.asked = result, len(s.asked), nil
}

// completeEvidence gathers again, unless the record has moved on since it asked.
func (w *Worker) completeEvidence(r *record) {
	if s := &w.searches; r.State == lifecycle.Judging && r.search == s.count {
		r.search = 0
		survey := w.survey(r)
		w.facts = nil
		if slices.Contains(r.pins, r.ownerIdentity()) { // its exit would be heard, so it needs no second look
			w.facts = r.ifOwnerRuns(survey)
		}
		if w.facts == nil {
			w.look(r, survey)
		}
		if lifecycle.Partial(r.Record.Record, *w.facts) {
			s.result.Add(w.facts, r.Record.Record, r.History)
		}
		w.feed(r, lifecycle.Input{Kind: lifecycle.Evidence, Facts: w.facts})
	}
}
