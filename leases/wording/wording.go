// Package wording puts verdicts, blockers and next steps into English, so that a table, a JSON
// object, an event and a refusal cannot disagree. What it returns may quote other programs: pass
// it through events.Escape before showing it.
//
// It is exported only for the leasereap command, and may change in any release.
package wording

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// Death puts the reason of a reclaim in words.
func Death(reason leases.Reason, pid int) string {
	if pid == 0 && (reason == leases.OwnerExited || reason == leases.OwnerMissing || reason == leases.PIDReused || reason == leases.ContainerEnded) {
		return "no process holds it any more"
	}
	switch reason {
	case leases.OwnerExited:
		return fmt.Sprintf("owner %d exited", pid)
	case leases.OwnerMissing:
		return fmt.Sprintf("owner %d is not running", pid)
	case leases.PIDReused:
		return fmt.Sprintf("pid %d is now another process", pid)
	case leases.ContainerEnded:
		return fmt.Sprintf("owner %d ran in a container that has ended", pid)
	case leases.Rebooted:
		if pid == 0 {
			return "it names no owner, and was left before the last boot, as by a power cut"
		}
		return fmt.Sprintf("owner %d ran before the last boot", pid)
	case leases.LockReleased:
		return fmt.Sprintf("owner %d is gone, and the kernel has dropped its lock", pid)
	case leases.TakenOver:
		if pid == 0 {
			return "its owner was gone, and a contender took the lease over"
		}
		return fmt.Sprintf("owner %d was gone, and a contender took the lease over", pid)
	case leases.FreedByUser:
		return "a person decided so, with 'leasereap free' or 'fix'"
	default:
		return "it stayed unknown for longer than expire_unknown_after"
	}
}

// HowKnown follows a sentence about the owner of a lock that names nobody. For a record it is "".
func HowKnown(by leases.KnownBy) string {
	return map[leases.KnownBy]string{
		leases.ByOpenLock:    " (the git that we saw make this lock)",
		leases.ByIndexLock:   " (the git that ran when this lock was made, and left its index.lock)",
		leases.ByBoundSocket: " (the server that we saw bound to this socket)",
	}[by]
}

// Because puts any verdict in words. For an unknown one, they end with the setting that would
// lift the doubt, if there is one.
func Because(v leases.Verdict, r leases.Record, f leases.Facts) string {
	pid := r.Owner.PID
	if running := leases.Suspects(r, f); len(running) > 0 && (v.State == leases.Alive || lifecycle.Watchable(v.Reason)) {
		pid = running[0].PID // the first of several owners may be gone
	}
	withoutNote := f
	withoutNote.Note = nil
	switch byNote := f.Note != nil && leases.Judge(r, withoutNote) != v; {
	case v.State == leases.Unknown:
		return join("; ", doubt(v.Reason, pid, r, f), remedy(v.Reason, r, f))
	case r.Ownerless && v.State == leases.Alive:
		return "a server is bound to it"
	case r.KnownBy != leases.ByRecord && v.State == leases.Alive:
		return fmt.Sprintf("owner %d is running", pid) + HowKnown(r.KnownBy)
	case r.KnownBy != leases.ByRecord:
		return Death(v.Reason, pid) + HowKnown(r.KnownBy)
	case byNote && v.State == leases.Alive:
		return fmt.Sprintf("process %d is the one that leasereap saw with this record, as its note shows", pid)
	case byNote:
		return Death(v.Reason, pid) + ", as the note on its owner shows"
	}
	switch v.Reason {
	case leases.Confirmed:
		return fmt.Sprintf("owner %d is running, and its start matches the record", pid)
	case leases.Unconfirmed:
		return fmt.Sprintf("a process has pid %d, and nothing shows that it is not the owner", pid)
	case leases.LockHeld:
		return "its kernel lock is held"
	default:
		return Death(v.Reason, pid)
	}
}

// Unknown is the message of a lease-unknown event. A watcher has not looked for holders, so it
// leaves the choice of a command to explain. refusal is the store's, or "".
func Unknown(reason leases.Reason, e store.Entry, f leases.Facts, name, refusal string) string {
	message := "cannot judge " + e.Name + ": " + Because(leases.Verdict{State: leases.Unknown, Reason: reason}, e.Record, f)
	if refusal != "" {
		message += "; it is never removed by a watch, as " + refusal
	}
	return message + "; to see what holds it, run: " + Command([]string{"leasereap", "explain", name})
}

// Stale is the message of a lease-stale event.
func Stale(reason leases.Reason, e store.Entry, keep lifecycle.Keep, name string) string {
	message := fmt.Sprintf("%s is stale: %s; left in place, %s", e.Name, Death(reason, e.Owner.PID)+HowKnown(e.KnownBy), kept(keep, e))
	if keep.Why == lifecycle.Unseen {
		message += ". If nothing there uses it, run: " + Command([]string{"leasereap", "free", name})
	}
	return message
}

// Name is a record as a command takes it.
func Name(path, row string) string { return join("#", path, row) }

const neededByProgram = "its program needs this record"

// kept says why a record is left in place, and adds its format's advice.
func kept(keep lifecycle.Keep, e store.Entry) string {
	why := [...]string{
		lifecycle.Protected:          keep.Rule,
		lifecycle.SourceReports:      "this source only reports",
		lifecycle.OtherSourceReports: "another source that covers it only reports",
		lifecycle.DryRun:             "this is a dry run",
		lifecycle.Needed:             neededByProgram,
		lifecycle.Unseen:             "we never saw its owner, and a project may be shared with a VM or a container, or checked in",
	}[keep.Why]
	if keep.Why == lifecycle.Unseen && e.Format.Kind == formats.Socket {
		why = "we never saw its server, which may run in a VM or be shutting down"
	}
	return "as " + join(". ", why, e.Format.Advice)
}

// join leaves out the parts that are empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
