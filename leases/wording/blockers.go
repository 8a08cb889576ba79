package wording

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
)

// Blocker completes "it stays, as ...".
func Blocker(d lifecycle.Diagnosis, b lifecycle.Blocker) string {
	who := "a process that we cannot see"
	if p := b.Process; p.PID != 0 {
		who = fmt.Sprintf("pid %d (%s)", p.PID, cmp.Or(p.Name, "hidden from us"))
	}
	kind := b.Kind
	if kind == lifecycle.Orphan && b.Basis == lifecycle.BoundSocket {
		kind = lifecycle.Bound
	}
	if b.Basis == lifecycle.Listens {
		return who + " listens on it"
	}
	if b.Basis == lifecycle.InProject {
		return who + " still runs there"
	}
	switch kind {
	case lifecycle.Locked, lifecycle.Orphan:
		if b.Process.PID == 0 {
			return who + " has it open or locked"
		}
		return who + " holds a kernel lock on it"
	case lifecycle.Open:
		return who + " has it open"
	case lifecycle.Bound:
		if b.Process.PID == 0 {
			return "it is a socket, and a server may be bound to it"
		}
		return "it is a socket, and " + who + " is bound to it"
	case lifecycle.OwnerRuns:
		return "its owner, " + who + ", is running"
	case lifecycle.MayBeOwner:
		return who + " may own it, and is still running"
	case lifecycle.Heartbeat:
		return "something keeps touching it, as a live owner does to keep its lock"
	case lifecycle.NeverRemoved:
		return neverRemoved(d.Case)
	case lifecycle.HoldsFiles:
		return "it may hold its program's data: " + d.OtherFiles
	case lifecycle.Unidentified:
		return "nothing shows that it is a lock or pid file; if it is, name its format, as in FORMAT=PATH"
	case lifecycle.JustTouched:
		return fmt.Sprintf("it was touched %v ago, and may have a heartbeat", d.Touches.Quiet.Round(time.Second))
	default:
		return Doubt(d)
	}
}

func neverRemoved(c lifecycle.Case) string {
	switch {
	case c.Name == "postmaster.pid" && c.Verdict().State == leases.Dead:
		return c.Protection + ". Look for them with 'pgrep -a postgres', and stop any of this data folder. Then start the server again. " +
			"If it still complains of this file, as it does once another process has the pid, move the file to another folder yourself"
	case c.Protection != "":
		return join(". ", c.Protection, c.Format.Advice)
	case c.Format.Action == "never":
		return join(". ", "records of "+c.Format.Name+" are never removed", c.Format.Advice)
	case c.ReadError:
		return "it cannot be read, and so may name a running process"
	default:
		return join(". ", neededByProgram, c.Format.Advice)
	}
}

// Doubt says what a person's consent would stand for.
func Doubt(d lifecycle.Diagnosis) string {
	if d.Verdict().State == leases.Dead && !d.Ownerless {
		return "its format is a guess, and it may hold data"
	}
	return "nothing proves that its owner is gone"
}

// Question asks whether a record may go.
func Question(d lifecycle.Diagnosis) string {
	switch gits, isGits := d.Answer(lifecycle.RunsGit); {
	case isGits && gits.Coverage != lifecycle.SomeUnseen:
		return "No git that we can see owns it. Free it?"
	case d.Next == lifecycle.SetAside:
		return "Rename it, and keep the files in it?"
	case d.Has(lifecycle.Unproven):
		return "Free it, although " + Doubt(d) + "?"
	default:
		return "Free it?"
	}
}

// Refusal says why free leaves a record.
func Refusal(d lifecycle.Diagnosis) string {
	return Name(d.Path, d.Row) + " stays, as " + Blocker(d, d.Blockers[0])
}

// AwaitingHeartbeat says that free waits for a record that is JustTouched.
func AwaitingHeartbeat(d lifecycle.Diagnosis) string {
	return fmt.Sprintf("%s was touched %v ago; waiting up to %v to see whether a live owner touches it again",
		d.Path, d.Touches.Quiet.Round(time.Second), (lifecycle.HeartbeatTime - d.Touches.Quiet).Round(time.Second))
}

// NextCommand returns the command to run next, which is empty if there is none. args name the
// record to leasereap, with the flags that it needs.
func NextCommand(d lifecycle.Diagnosis, args []string) []string {
	switch d.Next {
	case lifecycle.Kill:
		command, beforePID := []string{"kill"}, []string{}
		if runtime.GOOS == "windows" { // without -F it only asks a window to close, and Git Bash would take /F for a path
			command, beforePID = []string{"taskkill", "-F"}, []string{"-PID"}
		}
		for _, b := range d.Blockers {
			if b.Kind == lifecycle.Orphan {
				command = slices.Concat(command, beforePID, []string{strconv.Itoa(b.Process.PID)})
			}
		}
		return command
	case lifecycle.Wait:
		return append([]string{"leasereap", "wait"}, args...)
	case lifecycle.Free:
		return append([]string{"leasereap", "free"}, args...)
	case lifecycle.SetAside:
		return append([]string{"leasereap", "fix", "--yes"}, args...)
	default:
		return []string{}
	}
}

// NextAfterFix is NextCommand, in a form that needs no terminal.
func NextAfterFix(d lifecycle.Diagnosis, args []string) []string {
	if d.Next == lifecycle.Free {
		d.Next = lifecycle.SetAside
	}
	return NextCommand(d, args)
}

// Subject names a record, a port or the place of some orphans.
func Subject(d lifecycle.Diagnosis) string {
	if d.Port != 0 {
		return fmt.Sprint("port ", d.Port)
	}
	return Name(d.Path, d.Row)
}

// Summary is the first line about something that may block a user.
func Summary(d lifecycle.Diagnosis) string {
	switch {
	case d.Port != 0:
		return Subject(d) + " is taken: " + Message(d)
	case d.NoFile:
		return "orphans work in " + Subject(d)
	case d.InUse():
		return Subject(d) + " is in use: " + Blocker(d, d.Blockers[0])
	default:
		return fmt.Sprintf("%s, %s old: %s", Subject(d), Age(d.Written), Because(d.Verdict(), d.Record, d.Facts))
	}
}

// Advice is the sentence that leads up to the NextCommand.
func Advice(d lifecycle.Diagnosis) string {
	gits, isGits := d.Answer(lifecycle.RunsGit)
	switch holders := Holders(d); {
	case d.NoFile && d.Port == 0:
		return "Whatever started these has gone. They hold no port or lock that we know of, and may be at useful work. Only if you no longer need them:"
	case d.Next == lifecycle.Kill:
		return "It seems to be held by what a killed program left running. If you no longer need that, end it:"
	case d.NoFile && len(holders) == 0:
		return "It may be another user's, or in another container. Ask again as root, or use another port."
	case d.NoFile:
		return "That is no orphan, so it may be meant to run. Stop it in the usual way, or use another port."
	case d.Next == lifecycle.SetAside:
		return "Nothing that we can see uses it, but it holds files that may be the only copy of something. If its owner is gone, this renames it, and deletes nothing:"
	case d.Next == lifecycle.Wait && d.Name == "postmaster.pid" && d.Verdict().State == leases.Dead:
		kill := "kill"
		for _, h := range holders {
			kill += fmt.Sprint(" ", h.PID)
		}
		return "Its postmaster is gone, but these back ends still run, and keep a new one from starting. '" + kill + "' rolls back their work and ends them. To wait for them:"
	case d.Next == lifecycle.Wait && len(holders) == 1 && holders[0].Has(lifecycle.HoldsLock) && !holders[0].Has(lifecycle.Recorded) && holders[0].MayBeOrphan():
		return fmt.Sprintf("It is in use, by a daemon or by what a killed program left running. If you no longer need that, 'kill %d' ends it. To wait for it:", holders[0].PID)
	case d.Next == lifecycle.Wait && isGits:
		return "A git, or its editor or hook, may still be at work. Let that finish or close it, or wait for it:"
	case d.Next == lifecycle.Wait && !d.Has(lifecycle.Locked, lifecycle.Open, lifecycle.Bound, lifecycle.OwnerRuns):
		return "It may be in use. To wait until it is not:"
	case d.Next == lifecycle.Wait:
		return "It is in use. Stop its holder in the usual way, or wait for it:"
	case d.Next == lifecycle.NoStep:
		return "leasereap will not remove it, as " + Blocker(d, d.Blockers[0]) + "."
	case !d.Has(lifecycle.Unproven):
		return "Its owner is gone. To free it now:"
	case d.Format.Kind == formats.Socket:
		return "Nothing that we can see is bound to it. Unless its server runs in a VM or is shutting down, free it:"
	case d.Verdict().State == leases.Dead:
		return "Its owner is gone, but " + Doubt(d) + ". If you do not need that, free it:"
	case isGits && gits.Coverage == lifecycle.SomeUnseen:
		return "A git that we cannot see may own it. Look from outside the container or on the other machines, and if there is none, free it:"
	case isGits:
		return "No git that we can see owns it. Unless an editor or another program with git built in is at work there, free it:"
	case d.Has(lifecycle.JustTouched):
		return fmt.Sprintf("It was touched moments ago, so its owner may be alive. If you know that it is gone, this frees the lock once nothing has touched it for %v:", lifecycle.HeartbeatTime)
	default:
		return "Nothing that we can see uses it, but that is no proof. If you know that its owner is gone, free it:"
	}
}

// Message puts a record's verdict in words. For an unknown one, they end with the way out.
func Message(d lifecycle.Diagnosis) string {
	because := Because(d.Verdict(), d.Record, d.Facts)
	switch {
	case d.NoFile:
		return Blocker(d, d.Blockers[0])
	case d.Verdict().State != leases.Unknown, d.Verdict().Reason == leases.LockHeld:
		return because
	case d.Next == lifecycle.Free:
		return because + "; if you know that its owner is gone, remove it with 'leasereap free'"
	default:
		return because + "; it stays, as " + Blocker(d, d.Blockers[0])
	}
}

// Remains says that a wait is over although the record is still there.
func Remains(d lifecycle.Diagnosis) string {
	return "nothing that we can see uses " + Name(d.Path, d.Row) + " any more, but the lock remains"
}

// AwaitingRemoval says that a wait has no process to wait for.
func AwaitingRemoval(d lifecycle.Diagnosis) string {
	text := "no process that we can see holds " + Name(d.Path, d.Row) + ", so this waits until it is removed"
	if d.Next == lifecycle.Free {
		text += "; if nobody will do that, use 'leasereap free'"
	}
	return text
}
