package reaper

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/leasereap/leasereap/leases/internal/git"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/internal/task"
	"github.com/leasereap/leasereap/leases/system"
	"github.com/leasereap/leasereap/watcher/process"
)

const (
	findPeriod = time.Minute
	// rootsVariable, if set, lists the only folders in and below which projects are found.
	rootsVariable = "LEASEREAP_PROJECT_ROOTS"
)

// projectFinder keeps in use the repositories in which the user's own processes work.
type projectFinder struct {
	task    *task.Task
	use     func(project string) (done func())
	enabled atomic.Bool

	// These are the task's own.
	folders process.WorkingFolders
	found   map[string]func() // the done of each project
}

func newProjectFinder(group *task.Group, use func(project string) (done func())) *projectFinder {
	f := &projectFinder{use: use, found: map[string]func(){}}
	f.task = group.New(task.Subject{Path: "the working folders of processes"}, task.NewLimit(), f.run)
	return f
}

// enable has the session wait for the first search.
func (f *projectFinder) enable(enabled bool) {
	enabled = enabled && runtime.GOOS != "windows" // there we could free none of their locks
	if was := f.enabled.Swap(enabled); was != enabled {
		f.task.Expect(task.Located)
		f.task.Wake()
	}
}

func (f *projectFinder) run() (stay bool) {
	var projects []string
	var next time.Time
	if f.enabled.Load() {
		projects, next = f.search(), time.Now().Add(findPeriod)
	}
	for _, project := range projects {
		if f.found[project] == nil {
			f.found[project] = f.use(project)
		}
	}
	for project, done := range f.found {
		if !slices.Contains(projects, project) {
			done()
			delete(f.found, project)
		}
	}
	f.task.WakeAt(next)
	f.task.Expect(task.Located) // so that Reach wakes the session
	f.task.Reach(task.Located)
	return false
}

// search takes the main working tree of a linked worktree or a submodule too.
func (f *projectFinder) search() (projects []string) {
	roots := filepath.SplitList(os.Getenv(rootsVariable))
	for i, root := range roots {
		roots[i] = source.Resolve(root)
	}
	isOutside := func(folder string) bool {
		return len(roots) > 0 && !slices.ContainsFunc(roots, func(root string) bool {
			rest, err := filepath.Rel(root, folder)
			return err == nil && filepath.IsLocal(rest)
		})
	}
	for _, folder := range f.folders.List() {
		f.task.Progress()
		if isOutside(folder) || system.WouldPrompt(folder) {
			continue
		}
		if top, common, ok := git.Repository(folder); ok {
			projects = append(projects, top)
			if main, _, ok := strings.Cut(common+"/", "/.git/"); ok {
				projects = append(projects, main)
			}
		}
	}
	return slices.DeleteFunc(projects, isOutside)
}
