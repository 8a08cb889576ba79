// Package discovery follows the sources' paths to folders, and keeps doing so as
// folders come and go. Each match of a glob is looked at by a task of its own, so a
// change to one touches no other, and one that hangs is soon left behind.
package discovery

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/leasereap/leasereap/leases/internal/notify"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/internal/task"
)

// Options configures a Discovery.
type Options struct {
	Group *task.Group
	// Notifier is nil for a sweep, which looks once.
	Notifier     *notify.Notifier
	PollInterval time.Duration
	// Failed hears once of each folder that cannot be opened.
	Failed func(path, source string, err error)
}

// Discovery is safe for concurrent use.
type Discovery struct {
	options Options

	mu                 sync.Mutex
	placed, inProjects []*source.Source
	projects           map[string]*project
	projectLimits      []*task.Limit // one for each of inProjects
	order              map[*source.Source]int
	roots              map[*source.Source]*node
	made, nodes        int // how many nodes there have been, and are now
	polled, remote     map[*node]bool
	globs              map[*node]string // those with idle matches, and the folder that has these
	found              map[source.Key][]source.Location
	changed            map[source.Key]bool // since the last Changes
	// othersBehind is set when a location is found, until every other source has
	// had the chance to find the same folder.
	othersBehind bool
}

// New returns a Discovery with no sources.
func New(o Options) *Discovery {
	return &Discovery{
		options: o, projects: map[string]*project{}, roots: map[*source.Source]*node{}, polled: map[*node]bool{}, remote: map[*node]bool{},
		globs: map[*node]string{}, found: map[source.Key][]source.Location{}, changed: map[source.Key]bool{},
	}
}

// SetSources leaves alone the sources that it has already. Those of inProjects are
// served in each folder that AddProject or UseProject names.
func (d *Discovery) SetSources(placed, inProjects []*source.Source) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.placed, d.inProjects = placed, inProjects
	d.updateRoots()
}

func (d *Discovery) updateRoots() {
	d.order = map[*source.Source]int{}
	for i, s := range d.placed {
		d.serve(s, i, task.NewLimit())
	}
	d.projectLimits = nil
	for range d.inProjects {
		d.projectLimits = append(d.projectLimits, task.NewLimit())
	}
	for _, p := range d.projects {
		d.serveProject(p)
	}
	for s := range d.roots {
		if _, wanted := d.order[s]; !wanted {
			d.stopServing(s)
		}
	}
}

func (d *Discovery) serve(s *source.Source, order int, limit *task.Limit) {
	d.order[s] = order
	if d.roots[s] == nil {
		d.roots[s] = d.newNode(s.Root(), "", limit)
	}
}

func (d *Discovery) stopServing(s *source.Source) {
	d.roots[s].remove()
	delete(d.roots, s)
	delete(d.order, s)
}

// Refresh looks at every path again, for changes that raise no event.
func (d *Discovery) Refresh() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, root := range d.roots {
		root.refresh(true)
	}
}

// RefreshSome is Refresh for the paths that lead through a network filesystem, and for those
// whose turn it is in this pass.
func (d *Discovery) RefreshSome(pass int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for n := range d.remote {
		n.refresh(true)
	}
	for _, root := range d.roots {
		root.refreshIf(func(n *node) bool { return HasTurn(n.serial, d.nodes, pass) })
	}
}

// perPass bounds what a safety pass costs, however many paths and folders there are.
const perPass = 16

// HasTurn picks about perPass out of so many things in each pass, and every one in time.
func HasTurn(serial, many, pass int) bool { return (serial+pass)%(1+many/perPass) == 0 }

// Changes returns the folders whose locations have changed, with none for one that
// has gone. It returns false while paths are being followed; the group says when to
// ask again. So a source that removes is never served before one that only reports
// on the same folder has been found, unless that one's path hangs.
func (d *Discovery) Changes() (changes map[source.Key][]source.Location, settled bool) {
	d.catchUp()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.othersBehind || !d.options.Group.Reached(task.Located) {
		return nil, false
	}
	changes = make(map[source.Key][]source.Location, len(d.changed))
	for key := range d.changed {
		changes[key] = slices.SortedFunc(slices.Values(d.found[key]), func(a, b source.Location) int {
			return cmp.Or(d.order[a.Source]-d.order[b.Source], cmp.Compare(a.String(), b.String()))
		})
	}
	d.changed = map[source.Key]bool{}
	return changes, true
}

// catchUp has every source catch up with the change that one has seen.
func (d *Discovery) catchUp() {
	d.mu.Lock()
	due := d.othersBehind && d.options.Group.Reached(task.Located)
	if due {
		d.othersBehind = false
		for n := range d.polled {
			n.refresh(false)
		}
		if d.options.Notifier != nil && d.options.Notifier.Behind() {
			for _, root := range d.roots {
				root.refreshIf(func(n *node) bool { return n.location.Source == nil && len(n.children) == 0 })
			}
		}
	}
	d.mu.Unlock()
	if due && d.options.Notifier != nil {
		d.options.Notifier.Flush()
	}
}

// move is called with mu held.
func (d *Discovery) move(from, to identified) {
	if from == to {
		return
	}
	if from.Source != nil {
		i := slices.Index(d.found[from.key], from.Location)
		d.found[from.key] = slices.Delete(d.found[from.key], i, i+1)
		if len(d.found[from.key]) == 0 {
			delete(d.found, from.key)
		}
		d.changed[from.key] = true
	}
	if to.Source != nil {
		d.found[to.key] = append(d.found[to.key], to.Location)
		d.changed[to.key], d.othersBehind = true, true
		d.wakeIdle(to.key.Path)
	}
}

// identified is a location with its key. The zero value is none.
type identified struct {
	source.Location
	key source.Key
}
