package wording

import (
	"cmp"
	"fmt"
	"os/user"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/watcher/process"
)

const (
	// MaxHolders is how many holders a person is told of.
	MaxHolders     = 5
	maxCommandLine = 300
)

// Holder is a process that blocks a record, with every reason why.
type Holder struct {
	process.Details
	bases []lifecycle.Basis
}

// Has reports whether the holder is a candidate on that basis.
func (h Holder) Has(basis lifecycle.Basis) bool { return slices.Contains(h.bases, basis) }

// Holds says how it holds the record, in the words of explain --json.
func (h Holder) Holds() (ways []string) {
	for _, basis := range h.bases {
		ways = append(ways, [...]string{
			lifecycle.HoldsLock: "lock", lifecycle.HasOpen: "open", lifecycle.BoundSocket: "socket", lifecycle.RunsGit: "git", lifecycle.Recorded: "named",
			lifecycle.Listens: "port", lifecycle.InProject: "folder", lifecycle.RunsProgram: "program",
		}[basis])
	}
	return ways
}

// Holders lists the processes of a record's blockers: those that it names, and then the oldest first.
func Holders(d lifecycle.Diagnosis) (holders []Holder) {
	index := map[int]int{}
	for _, b := range d.Blockers {
		if b.Process.PID == 0 {
			continue
		}
		if _, listed := index[b.Process.PID]; !listed {
			index[b.Process.PID] = len(holders)
			holders = append(holders, Holder{Details: b.Process})
		}
		h := &holders[index[b.Process.PID]]
		h.bases = append(h.bases, b.Basis)
	}
	named := slices.DeleteFunc(slices.Clone(holders), func(h Holder) bool { return !h.Has(lifecycle.Recorded) })
	return append(named, slices.DeleteFunc(holders, func(h Holder) bool { return h.Has(lifecycle.Recorded) })...)
}

func (r *rows) holders(d lifecycle.Diagnosis) {
	holders := Holders(d)
	for _, h := range holders[:min(len(holders), MaxHolders)] {
		r.add("holder", fmt.Sprintf("pid %d%s", h.PID, h.role()))
		r.add("", h.CommandLine())
		r.add("", h.Whereabouts())
	}
	if more := len(holders) - MaxHolders; more > 0 {
		r.add("holder", fmt.Sprint("and ", more, " more"))
	}
	if d.Ownerless && d.Format.Kind != formats.Socket && !d.Has(lifecycle.Locked, lifecycle.Orphan, lifecycle.Open) {
		r.add("holder", "no process that we can see has it open or locked")
	}
	switch gits, isGits := d.Answer(lifecycle.RunsGit); {
	case !isGits:
	case len(gits.Processes) == 0:
		r.add("git", "no git process older than the lock that we can see may own it")
	default:
		r.add("git", "a git process that may be older than the lock is still running in that repository; it may be waiting for an editor or a hook")
		if clock := process.Now(); gits.Processes[0].Started.After(d.Written) && clock.DriftKnown {
			r.add("clock", ClockSteps(clock.Drift, clock.DriftIsMinimum)+"; after a step, a process can look younger than it is")
		}
	}
}

func (h Holder) role() string {
	role := ", which the record does not name"
	if h.Has(lifecycle.Recorded) {
		role = ", which the record names"
	}
	for _, basis := range h.bases {
		role = join("; ", role, [...]string{
			lifecycle.HoldsLock: "it holds the kernel lock", lifecycle.HasOpen: "it has the file open", lifecycle.BoundSocket: "it is bound to the socket",
			lifecycle.RunsGit: "it may have made the lock, or work for the git that did", lifecycle.Recorded: "",
			lifecycle.RunsProgram: "it runs the program that the lock is for",
		}[basis])
	}
	return role
}

// CommandLine may hold secrets, so it belongs in no log.
func (h Holder) CommandLine() string {
	line := cmp.Or(strings.Join(h.Args, " "), h.Name)
	if len(line) > maxCommandLine {
		return strings.ToValidUTF8(line[:maxCommandLine], "") + "..."
	}
	return line
}

// UserName is the name of the holder's user, or else "uid N". It is "" if we may not look.
func (h Holder) UserName() string {
	if u, err := user.LookupId(h.User); err == nil {
		return u.Username
	}
	return clauses("uid", h.User)
}

// Whereabouts is Origin, and the holder's working folder.
func (h Holder) Whereabouts() string { return join("; ", h.Origin(), clauses("it works in", h.Folder)) }

// Origin gives the holder's user, age, container and parent.
func (h Holder) Origin() string {
	if h.Started.IsZero() {
		return "it is hidden from us"
	}
	container := clauses("a container or sandbox,", h.Namespace)
	if h.Container != "" {
		container = "container " + h.Container[:12]
	}
	text := clauses("user", h.UserName(), "age", Age(h.Started), "in", container)
	switch parent := fmt.Sprintf("pid %d (%s)", h.Parent, h.ParentName); {
	case h.Orphan:
		return text + "; its parent is gone"
	case h.Parent == 0:
		return text
	case h.Parent == 1:
		return text + "; its parent is gone, unless " + parent + " started it"
	default:
		return text + "; its parent is " + parent
	}
}
