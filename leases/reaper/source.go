package reaper

import (
	"time"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/source"
)

// Source is a place where records of one format lie. Only Path is required.
type Source struct {
	// Path is a folder, a database, or one record that is a file or a link. It
	// may hold the wildcards of filepath.Match, and need not exist yet.
	Path string
	// OneRecord says that Path is one record of any kind but a row, and has no wildcards.
	OneRecord bool
	// InProjects makes Path relative to each project that a record of the other
	// sources names as its owner's working folder, or has named in an earlier run. With git's
	// locks among the sources, it is also each repository that the user's processes work in.
	InProjects bool
	// Format is nil for lease directories: prime-agent's and our own.
	Format *formats.Format
	// Name is the lease.source of events. The default is the format's name.
	Name string
	// Action is "remove" or "report". The default is the format's.
	Action string
	// Grace delays a reclaim. It counts from the exit, or from the last write if
	// we did not see the exit. The default is the format's.
	Grace *time.Duration
	// SharedPIDSpace vouches that every writer's process is visible to us.
	SharedPIDSpace bool
	// SeenOnly removes a dead record only if its owner was seen alive, by this reaper or
	// by one that left a note, and reports the others. It suits a project, which may be
	// shared with a VM or checked in. It has no effect on a container's own root.
	SeenOnly bool
	// Optional passes over a folder that we may not read, in place of reporting a failure.
	Optional bool
	// AnyContents deletes all that a dead lease directory holds, and not only
	// the files that its format expects.
	AnyContents bool
	// ExpireUnknownAfter, if not zero, reclaims an unknown record that long
	// after its last write, unless it names a running process or is in use.
	ExpireUnknownAfter time.Duration
	// Hook runs if it has a Command.
	Hook Hook
}

// Hook is a command to run for each of a source's lease-reclaimed and
// lease-stale events, once that is written. It gets the event on stdin. A dry
// run runs no hook.
type Hook = struct {
	// Command is the program and its arguments. No shell sees them.
	Command []string
	// Timeout is when it is killed. The default is 30 seconds.
	Timeout time.Duration
	// Concurrency is how many may run at once. The default is 4.
	Concurrency int
}

// Check reports a mistake in the source, starting with the config key's name.
func (s Source) Check() error {
	_, err := source.Spec(s).Check()
	return err
}

func prepare(sources []Source) ([]*source.Source, error) {
	specs := make([]source.Spec, len(sources))
	for i, s := range sources {
		specs[i] = source.Spec(s)
	}
	return source.CheckAll(specs)
}
