package reaper

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leasereap/leasereap/leases/internal/discovery"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/internal/state"
	"github.com/leasereap/leasereap/leases/internal/task"
)

// projectSet is a session's projects: it has them served, and remembers them for the next run.
type projectSet struct {
	discovery *discovery.Discovery
	dryRun    bool
	finder    *projectFinder // nil in a sweep
	// served is set while the sources both name projects and have records in them.
	served atomic.Bool
	// mayDrop is set when a project may be due to go.
	mayDrop atomic.Bool

	// task reads and deletes the files, so that the session waits for no filesystem.
	task   *task.Task
	mu     sync.Mutex
	load   bool
	forget []string
}

func newProjectSet(group *task.Group, d *discovery.Discovery, dryRun bool) *projectSet {
	p := &projectSet{discovery: d, dryRun: dryRun}
	p.task = group.New(task.Subject{Path: "the remembered projects"}, task.NewLimit(), p.run)
	return p
}

// setSources loads the remembered projects when they come to be served.
func (p *projectSet) setSources(sources []*source.Source) {
	var specs []source.Spec
	for _, s := range sources {
		specs = append(specs, s.Spec)
	}
	served := source.ServeProjects(specs)
	if was := p.served.Swap(served); served && !was {
		p.request(func() { p.load = true })
	}
	if p.finder != nil {
		p.finder.enable(slices.ContainsFunc(specs, source.Spec.FindsProjects))
	}
}

// use keeps a project served until done. The project is on disk before anything in it is removed.
func (p *projectSet) use(named string) (done func()) {
	path, ok := source.Project(named)
	if !ok || !p.served.Load() {
		return func() {}
	}
	unuse := p.discovery.UseProject(path)
	p.remember(path)
	return func() {
		p.remember(path)
		unuse()
		p.request(func() { p.mayDrop.Store(true) }) // the end of the task wakes the session
	}
}

// useFolder is use for a project that has records. It is remembered even by a run that serves
// no projects, so that a later one finds a tombstone there.
func (p *projectSet) useFolder(path string) (done func()) {
	if !p.served.Load() {
		p.remember(path)
	}
	return p.use(path)
}

func (p *projectSet) remember(path string) {
	if !p.dryRun {
		state.RememberProject(path)
	}
}

// dropUnused has the same condition as discovery's DropProjects.
func (p *projectSet) dropUnused() {
	if dropped := p.discovery.DropProjects(); len(dropped) > 0 && !p.dryRun {
		p.request(func() { p.forget = append(p.forget, dropped...) })
	}
}

func (p *projectSet) request(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	p.task.Expect(task.Located)
	p.task.Wake()
}

func (p *projectSet) run() (stay bool) {
	p.mu.Lock()
	load, forget := p.load, p.forget
	p.load, p.forget = false, nil
	p.mu.Unlock()
	for _, path := range forget {
		state.ForgetProject(path)
		if p.discovery.HasProject(path) { // it has been named again meanwhile
			state.RememberProject(path)
		}
	}
	if load && !p.dryRun {
		state.PruneProjects()
	}
	if load {
		for _, project := range source.RememberedProjects() {
			p.discovery.AddProject(project.Path, project.Used)
		}
		p.mayDrop.Store(true)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.load && p.forget == nil {
		p.task.Reach(task.Located)
	}
	return false
}
