package discovery

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases/internal/notify"
	"github.com/leasereap/leasereap/leases/internal/presence"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/internal/task"
)

// node follows one source.Branch.
type node struct {
	d      *Discovery
	branch source.Branch
	base   string // the parent's path, which the parent watches; "" for a root
	task   *task.Task
	limit  *task.Limit // of the source's nodes
	serial int         // decides its turn in RefreshSome

	// These belong to the task.
	route   route
	failing bool
	looks   int // for idle matches, which take turns

	// These are guarded by the Discovery's mutex.
	cancels  []func()
	presence presence.Locks // of a root
	location identified
	children map[string]*node
	idle     map[string]func() // the matches that have only a watch, which this cancels
	stale    bool              // all of it has to be looked at
	deep     bool              // and so have its children
	names    map[string]bool   // or else these matches
	removed  bool
}

// maxNames is how many changed matches are kept before a listing is the cheaper way.
const maxNames = 1024

// newNode, and every method but run, look and watch, is called with the mutex held.
func (d *Discovery) newNode(branch source.Branch, base string, limit *task.Limit) *node {
	n := &node{d: d, branch: branch, base: base, limit: limit, serial: d.made}
	d.made, d.nodes = d.made+1, d.nodes+1
	if branch.Pattern != "" {
		n.children, n.idle = map[string]*node{}, map[string]func(){}
	}
	n.task = d.options.Group.New(task.Subject{Path: branch.Path, Source: branch.Source.Label(nil)}, limit, n.run)
	n.refresh(false)
	return n
}

func (n *node) refresh(deep bool) {
	n.stale, n.deep = true, n.deep || deep
	n.wake()
}

func (n *node) refreshIf(due func(*node) bool) {
	if due(n) {
		n.refresh(false)
	}
	for _, child := range n.children {
		child.refreshIf(due)
	}
}

func (n *node) wake() {
	if !n.removed {
		n.task.Expect(task.Located)
		n.task.Wake()
	}
}

func (n *node) remove() {
	n.removed = true
	n.d.nodes--
	n.task.WakeAt(time.Time{})
	n.replaceWatches(nil)
	n.replacePresence(nil)
	n.d.move(n.location, identified{})
	delete(n.d.polled, n)
	delete(n.d.remote, n)
	delete(n.d.globs, n)
	for _, child := range n.children {
		child.remove()
	}
	for name := range n.idle {
		n.endIdle(name)
	}
}

func (n *node) replaceWatches(cancels []func()) {
	for _, cancel := range n.cancels {
		cancel()
	}
	n.cancels = cancels
}

func (n *node) replacePresence(locks presence.Locks) {
	n.presence.Release()
	n.presence = locks
}

// pathChanged is the handler of the watches on the way to the branch.
func (n *node) pathChanged(e notify.Event) {
	n.d.mu.Lock()
	defer n.d.mu.Unlock()
	n.refresh(e.Name == "")
}

// entryChanged is the handler of the watch on the folder that the pattern is for.
func (n *node) entryChanged(e notify.Event) {
	if e.Name != "" && !n.branch.Matches(e.Name) {
		return
	}
	n.d.mu.Lock()
	defer n.d.mu.Unlock()
	if e.Name == "" || e.Name == n.branch.Pattern || len(n.names) == maxNames {
		n.refresh(true)
		return
	}
	n.lookAt(e.Name)
}

func (n *node) lookAt(name string) {
	if n.names == nil {
		n.names = map[string]bool{}
	}
	n.names[name] = true
	n.wake()
}

func (n *node) run() (stay bool) {
	d := n.d
	d.mu.Lock()
	stale, deep, names := n.stale || d.polled[n], n.deep, n.names
	n.stale, n.deep, n.names = false, false, nil
	removed, preferred := n.removed, n.base == "" && !d.inIdleProject(n.branch.Source)
	d.mu.Unlock()

	var found findings
	switch {
	case removed:
	case stale:
		found = n.look(preferred)
		found.deep = found.deep || deep
		n.findIdle(&found, names)
	default:
		for name := range names {
			n.task.Progress()
			if n.branch.HasChild(name) {
				found.children = append(found.children, name)
			}
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if n.removed {
		n.cancels = slices.AppendSeq(found.cancels, maps.Values(found.idle))
		n.replaceWatches(nil)
		found.presence.Release()
	} else {
		n.apply(found, stale, names)
	}
	if n.removed || !n.stale && n.names == nil {
		// Nobody waits for a routine poll, since slow ones could overlap for ever. This
		// pair only tells the group that it is over.
		n.task.Expect(task.Located)
		n.task.Reach(task.Located)
	}
	return false
}

// findings are the result of the I/O that a node does without the mutex.
type findings struct {
	location identified
	children []string
	idle     map[string]func()
	busy     []string // matches that were examined, and are not idle
	cancels  []func()
	presence presence.Locks
	deep     bool // the path leads elsewhere now
	poll     bool // no event may tell of a change
	remote   bool // nor of one that another machine makes
	again    bool // it changed while the watches began
}

// look gives the folders on the way first call on a watch if preferred is set. That is for
// a source's own path: there are few of those, and all its matches depend on them.
func (n *node) look(preferred bool) (found findings) {
	if n.d.options.Notifier != nil {
		n.watch(&found, preferred)
		if n.base == "" {
			found.presence = n.branch.Announce()
		}
	}
	n.task.Progress()
	found.children = n.branch.Children()
	location, ok := n.branch.Location()
	if !ok {
		return found
	}
	key, err := location.Identify()
	switch {
	case err == nil:
		found.location = identified{location, key}
	case !n.failing && !errors.Is(err, fs.ErrNotExist):
		n.d.options.Failed(location.String(), location.Source.Label(nil), err)
	}
	n.failing, found.poll = err != nil, found.poll || err != nil
	found.poll = found.poll && !errors.Is(err, source.ErrClosed) // the safety pass asks again
	return found
}

// watch begins the watches for the route that the path takes now, and then checks
// that it still takes that route.
func (n *node) watch(found *findings, preferred bool) {
	before := n.route
	n.route = trace(n.base, n.branch.Path)
	add := func(dir string, interest notify.Interest, name string, handle notify.Handler) {
		n.task.Progress()
		if preferred {
			found.cancels = append(found.cancels, n.d.options.Notifier.Prefer(dir))
		}
		if cancel, err := n.d.options.Notifier.Watch(dir, interest, name, handle); err == nil {
			found.cancels = append(found.cancels, cancel)
		} else {
			found.poll = true
		}
		found.remote = found.remote || interest == notify.Names && isRemote(dir)
	}
	for _, step := range n.route.steps {
		add(step.dir, step.interest, step.name, n.pathChanged)
	}
	if n.branch.Pattern != "" && n.route.end != "" && !n.route.isFile {
		add(n.route.end, notify.Names, "", n.entryChanged)
	}
	found.poll = found.poll || n.route.blocked
	found.deep = n.route.end != before.end
	found.again = !slices.Equal(trace(n.base, n.branch.Path).steps, n.route.steps)
}

func (n *node) apply(found findings, all bool, names map[string]bool) {
	d := n.d
	if all {
		n.shareIdle(found)
	}
	present := map[string]bool{}
	for _, name := range found.children {
		present[name] = true
		switch child := n.children[name]; {
		case child != nil && (found.deep || names[name]):
			child.refresh(true)
		case child == nil && !n.staysIdle(name, found, names[name]):
			n.children[name] = d.newNode(n.branch.Child(name), filepath.Clean(n.branch.Path), n.limit)
		}
	}
	examined := slices.Collect(maps.Keys(names))
	if all {
		examined = slices.AppendSeq(slices.Collect(maps.Keys(n.children)), maps.Keys(n.idle))
	}
	for _, name := range examined {
		if present[name] {
			continue
		}
		n.endIdle(name)
		if child := n.children[name]; child != nil {
			child.remove()
			delete(n.children, name)
		}
	}
	if !all {
		return
	}
	n.replaceWatches(found.cancels)
	n.replacePresence(found.presence)
	d.move(n.location, found.location)
	n.location = found.location
	delete(d.polled, n)
	delete(d.remote, n)
	if found.remote {
		d.remote[n] = true
	}
	n.task.WakeAt(time.Time{})
	if found.poll && d.options.Notifier != nil {
		d.polled[n] = true
		n.task.WakeAt(time.Now().Add(d.options.PollInterval))
	}
	if found.again {
		n.refresh(true)
	}
}
