package process

import (
	"os"
	"slices"
	"sync"
	"time"
)

// Details is what a person needs to know of a process. Its strings are the process's own
// choice: escape them for display. What we may not read is empty.
type Details struct {
	Identity
	Name    string
	Args    []string
	Folder  string // its working folder
	Started time.Time
	// User is its uid, or on Windows its SID.
	User string
	// Container is its container's id and Namespace its pid namespace, where they are not ours.
	Container, Namespace string
	// Parent is its parent now. Orphan is set if the one that started it is known to be gone.
	Parent     int
	ParentName string
	Orphan     bool
	// Detached is set if it leads a session, as a daemon does.
	Detached bool
	// Attached is set if its stdout goes to a pipe, a socket or a terminal. That of a daemon or
	// a nohup job goes to a file, or nowhere.
	Attached bool
	// Abandoned is set for a process of our user's that a killed program has left running: it, or a
	// process above it in its job, is an Orphan that is Attached, not Detached and not under nohup.
	Abandoned bool
}

// MayBeOrphan also holds for a child of pid 1, which adopts orphans.
func (d Details) MayBeOrphan() bool { return d.Orphan || d.Parent == 1 }

// Describe returns false if no process has the pid.
func Describe(pid int) (Details, bool) {
	info := Inspect(pid)
	if info.State != Running {
		return Details{Identity: Identity{PID: pid}}, info.State == Hidden
	}
	parent := Inspect(info.Parent)
	d := Details{
		Identity: info.Identity, Name: info.Name, Args: Args(pid), Started: Now().Started(info.Start), User: userOf(pid),
		Parent: info.Parent, ParentName: parent.Name, Detached: leadsSession(pid), Attached: isAttached(pid),
	}
	d.Folder, _ = Cwd(pid)
	d.Orphan, d.Abandoned = isOrphan(info), IsAbandoned(info)
	if theirs := AccountOf(pid).Container; theirs != AccountOf(os.Getpid()).Container {
		d.Container = theirs
	}
	if theirs := NamespaceOf(pid, ""); theirs != NamespaceOf(os.Getpid(), "") {
		d.Namespace = theirs
	}
	return d, true
}

func isOrphan(p Info) bool {
	parent := Inspect(p.Parent)
	// Windows keeps a dead parent's pid, which a younger process may have now.
	return p.Parent != 0 && (parent.State == Missing || parent.State == Zombie || parent.Start > p.Start || wasAdopted(p.PID, p.Parent))
}

// IsAbandoned is Details's Abandoned.
func IsAbandoned(p Info) bool {
	if p.State != Running || leadsSession(p.PID) || slices.Contains(ourAncestors(), p.PID) {
		return false
	}
	if isOrphan(p) {
		return isAttached(p.PID) && !ignoresHangup(p.PID) && userOf(p.PID) == userOf(os.Getpid())
	}
	return p.Parent > 1 && inSameJob(p.PID, p.Parent) && IsAbandoned(Inspect(p.Parent))
}

// ourAncestors are still at work, whatever has become of their own parents. We are among them.
var ourAncestors = sync.OnceValue(func() (pids []int) {
	for pid := os.Getpid(); pid > 0 && !slices.Contains(pids, pid); pid = Inspect(pid).Parent {
		pids = append(pids, pid)
	}
	return pids
})

// Descendants lists a process's children, their children, and so on.
func Descendants(ancestor int) []int {
	children := map[int][]int{}
	for _, pid := range PIDs() {
		parent := Inspect(pid).Parent
		children[parent] = append(children[parent], pid)
	}
	family := []int{ancestor}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
		delete(children, family[i])
	}
	return family[1:]
}

// FileID tells files apart for as long as both exist.
type FileID struct{ Device, Inode uint64 }

// FileUser is a process that has a file open.
type FileUser struct {
	// PID is 0 for the holder of a lock that the kernel shows, but whom we cannot find.
	PID, Descriptor int
	Locks           bool
}
