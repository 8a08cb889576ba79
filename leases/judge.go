package leases

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Judge decides a record's fate. The first case that applies wins.
func Judge(r Record, f Facts) Verdict {
	best := f.best(r)
	doubt := f.doubt(r, best)
	switch {
	case f.Content == LostInCrash:
		return Verdict{Dead, Rebooted}
	case r.Ownerless && f.Lock == Held:
		return Verdict{Alive, LockHeld}
	case r.Ownerless && f.Lock == Free:
		return Verdict{Dead, OwnerMissing}
	case r.Ownerless:
		return Verdict{Unknown, NoOwner}
	case r.Problem != "" || r.Owner.PID < 1:
		return Verdict{Unknown, Unreadable}
	case f.Lock == Held:
		return Verdict{Alive, LockHeld}
	case f.Lock == Free && best != confirmed:
		return Verdict{Dead, LockReleased}
	case f.Note != nil && f.Note.Rebooted:
		return Verdict{Dead, Rebooted}
	case best == confirmed:
		return Verdict{Alive, Confirmed}
	case f.Claim == ClaimedBySibling:
		return Verdict{Unknown, cmp.Or(doubt, OtherNamespace)}
	case f.Sight == SeenToExit:
		return Verdict{Dead, OwnerExited}
	case f.Note != nil && f.Note.Ended && best <= disproved:
		return Verdict{Dead, ContainerEnded}
	case doubt != "":
		return Verdict{Unknown, doubt}
	case differ(r.Owner.Boot, f.Boot):
		return Verdict{Dead, Rebooted}
	case best == absent && f.Sight >= Watched:
		return Verdict{Dead, OwnerExited}
	case best == absent:
		return Verdict{Dead, OwnerMissing}
	case best == disproved:
		return Verdict{Dead, PIDReused}
	case best == hidden:
		return Verdict{Unknown, Hidden}
	case best == young:
		return Verdict{Unknown, ClockUncertain}
	default:
		return Verdict{Alive, Unconfirmed}
	}
}

// standing is what the evidence says of one process. Among several, the highest
// decides, so a record is dead only if every one is disproved.
type standing uint8

const (
	absent standing = iota
	disproved
	plausible
	young
	hidden
	confirmed
)

func (f *Facts) best(r Record) standing {
	best := absent
	for _, p := range f.Processes {
		best = max(best, f.standing(r, p))
	}
	return best
}

// Suspects returns the processes whose exit could change the verdict: all that are not
// disproved. A confirmed process rules out the others with its pid, except one that may
// have recorded the confirmed process's start as its own.
func Suspects(r Record, f Facts) []Process {
	confirmedPID := func(pid int) bool {
		return slices.ContainsFunc(f.Processes, func(p Process) bool { return p.PID == pid && f.standing(r, p) == confirmed })
	}
	return slices.DeleteFunc(slices.Clone(f.Processes), func(p Process) bool {
		s := f.standing(r, p)
		return s < plausible || s < confirmed && !p.OuterProc && confirmedPID(p.PID)
	})
}

// Grain is how much younger than its record a true owner may look with no step
// of the clock: mtimes and starts are both kept in ticks.
const Grain = 20 * time.Millisecond

func (f *Facts) standing(r Record, p Process) standing {
	owner := r.Owner
	for o := range r.Owners() {
		// A learned owner's heir may come to have its pid.
		if o.PID == p.PID && (owner.PID != p.PID || o.Start.OS != "" && o.Start.Value == p.Start) {
			owner = o
		}
	}
	exact := owner.Start.OS == f.Kernel()
	younger := p.Started.Sub(r.Written)
	switch {
	case p.Thread, p.Init && !exact:
		return disproved
	case p.Hidden && p.Foreign && r.Mine && (f.OS == "android" || f.OS == "linux" && r.SelfWritten):
		return disproved // our user wrote the record, and another has the pid
	case p.Hidden:
		return hidden
	case exact && p.startedAt(owner.Start.Value) && !differ(r.Owner.Boot, f.Boot):
		if differ(r.Owner.Namespace, f.Namespace) && differ(r.Owner.Namespace, p.Namespace) {
			return plausible // containers that start together repeat both pids and starts
		}
		if f.otherMachine(r) && !differ(r.Owner.Namespace, f.Namespace) {
			return plausible // every machine's first pid namespace has the same number
		}
		return confirmed
	case exact && !p.ShiftUnknown && !p.OuterProc && !epochNear(owner.Start.Value, p.Started):
		return disproved
	case f.Note.names(p):
		return plausible
	case f.Note != nil && (f.Note.Here || younger > Grain):
		return disproved // the note lists every process that could be the owner
	case younger <= Grain || r.Written.IsZero() || inSomeZone(r.Lstart, p.Started):
		return plausible
	case p.Self, !p.Pinned && younger > f.Margin(r.Written):
		return disproved
	default:
		return young
	}
}

// startedAt reports whether a reader in some time namespace sees this start.
func (p Process) startedAt(start uint64) bool {
	const tick = 10 * time.Millisecond
	return start == p.Start || slices.ContainsFunc(p.Shifts, func(shift time.Duration) bool {
		// A shift is finer than a tick, so the two may round apart.
		return shift != 0 && (time.Duration(start-p.Start)*tick-shift).Abs() <= tick
	})
}

// epochNear catches the likeliest slip in a format: seconds since 1970 declared
// as ticks. Real ticks look like that for half an hour of a machine's uptime.
func epochNear(start uint64, started time.Time) bool {
	return time.Unix(int64(start), 0).Sub(started).Abs() < 24*time.Hour
}

// inSomeZone reports whether started could be printed as the second lstart.
func inSomeZone(lstart, started time.Time) bool {
	offset := lstart.Sub(started.Truncate(time.Second))
	return offset.Abs() <= 14*time.Hour && offset%(15*time.Minute) == 0
}

// doubt says why the record's pid may not be one of ours, or "".
func (f *Facts) doubt(r Record, best standing) Reason {
	o := r.Owner
	sameMac := f.OS == "darwin" && agree(r.Machine, f.Machine) // the clones of a Linux system share their id
	otherHost := differ(o.Host, f.Host) && !agree(o.Boot, f.Boot) && !sameMac
	notedHere := f.Note != nil && f.Note.Here
	neverFound := f.Sight == NeverWatched && best <= disproved
	unseen := o.Start.OS == "" && neverFound
	switch {
	case differ(o.Start.OS, f.Kernel()), otherHost && differ(o.Boot, f.Boot), f.otherMachine(r) && f.Sight == NeverWatched && !notedHere:
		return OtherHost // --pid-space shared cannot override these
	case f.PIDSpace == SharedPIDSpace && !f.Siblings.Present(), notedHere, agree(o.Boot, f.Boot) && agree(o.Namespace, f.Namespace):
		return ""
	case otherHost, f.otherMachine(r):
		return OtherHost
	case differ(o.Namespace, f.Namespace):
		return OtherNamespace
	case f.Remote(), f.Exported() && !agree(o.Host, f.Host):
		return SharedVolume
	case f.Exposed() && !f.writtenHere(r):
		return OtherNamespace
	case f.UserVisibility == Invisible && neverFound && !agree(o.Namespace, f.Namespace):
		return OtherNamespace // the owner may be in a container of that user's
	case f.OS == "windows" && unseen && !r.NativePID:
		return OtherNamespace // as when Git Bash writes its $$
	case f.Kernel() != "linux" && unseen && f.Arrived == DuringWatch:
		return SharedVolume // as when a Linux VM writes into the folder
	default:
		return ""
	}
}

// noMachineID is the Machine of a record whose writer found no id. A Site then has none either.
const noMachineID = ":"

func (f *Facts) otherMachine(r Record) bool { return differ(r.Machine, cmp.Or(f.Machine, noMachineID)) }

// writtenHere reports whether a record in an exposed folder is that of processes
// beside us. It appeared while we watched, no other container is present, and each of
// its pids is that of a process which could have written it.
func (f *Facts) writtenHere(r Record) bool {
	for o := range r.Owners() {
		if !slices.ContainsFunc(f.Processes, func(p Process) bool {
			return p.PID == o.PID && p.MayWrite && p.Started.Sub(r.Written) <= Grain && f.standing(r, p) > disproved && (f.Note == nil || f.Note.names(p))
		}) {
			return false
		}
	}
	return f.OwnerNamed == DuringWatch && !f.Siblings.Present()
}

// Kernel is the OS of the fingerprints that are made here.
func (s Site) Kernel() string {
	if s.OS == "android" {
		return "linux"
	}
	return s.OS
}

// An empty value is unknown, so it neither agrees nor differs.
func agree(a, b string) bool  { return a != "" && strings.EqualFold(a, b) }
func differ(a, b string) bool { return a != "" && b != "" && !strings.EqualFold(a, b) }
