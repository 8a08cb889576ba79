package discovery

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/mountinfo"

	"github.com/leasereap/leasereap/leases/internal/notify"
)

// A glob may match thousands of folders that never have a record, such as those of old sessions.
// Such a match gets no node and no worker, but only a watch. The first sign of a record ends that.

// manyMatches is the number from which that saves more than it delays a folder's first record.
const manyMatches = 256

// findIdle begins a watch on each match that has no node and nothing to serve. It is called
// without the mutex. Matches in changed have just had an event.
func (n *node) findIdle(found *findings, changed map[string]bool) {
	if n.d.options.Notifier == nil || len(found.children) < manyMatches || found.remote || !n.branch.MatchesHoldRecords() {
		return
	}
	// A link or a mount point may hang, or be written by another machine, so it needs a node.
	plain := plainFolders(n.route.end)
	found.idle = map[string]func(){}
	n.looks++
	for i, name := range found.children {
		n.d.mu.Lock()
		settled := n.children[name] != nil || n.idle[name] != nil && !found.deep && !HasTurn(i, len(found.children), n.looks)
		n.d.mu.Unlock()
		if settled || changed[name] || !plain[name] {
			continue
		}
		n.task.Progress()
		if cancel := n.watchIfIdle(name); cancel != nil {
			found.idle[name] = cancel
		} else {
			found.busy = append(found.busy, name)
		}
	}
}

// plainFolders lists the entries that are neither links nor mount points, and looks at none of them.
func plainFolders(dir string) map[string]bool {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	plain := make(map[string]bool, len(entries))
	for _, entry := range entries {
		plain[entry.Name()] = entry.Type() == fs.ModeDir
	}
	for _, m := range mounts {
		if filepath.Dir(m.Mountpoint) == dir {
			delete(plain, filepath.Base(m.Mountpoint))
		}
	}
	return plain
}

// watchIfIdle lists the folder once its watch has begun, so that nothing falls between the two.
func (n *node) watchIfIdle(name string) (cancel func()) {
	path, s := filepath.Join(n.route.end, name), n.branch.Source
	cancel, err := n.d.options.Notifier.Watch(path, notify.Contents, "", func(e notify.Event) {
		if e.Name == "" || s.MayConcern(e.Name) {
			n.entryChanged(notify.Event{Name: name})
		}
	})
	if err != nil {
		return nil
	}
	if entries, err := os.ReadDir(path); err != nil || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return s.MayConcern(e.Name()) }) {
		cancel()
		return nil
	}
	return cancel
}

// staysIdle takes what findIdle has found for a match that has no node.
func (n *node) staysIdle(name string, found findings, changed bool) bool {
	cancel := found.idle[name]
	if cancel == nil && n.idle[name] != nil && !changed && !found.deep {
		return true
	}
	n.endIdle(name)
	if cancel != nil {
		n.idle[name] = cancel
	}
	return cancel != nil
}

// shareIdle runs before the findings of a full look are applied. A folder that another source serves
// may not be idle, or this source would have no say in what becomes of its records.
func (n *node) shareIdle(found findings) {
	for _, name := range found.busy {
		n.endIdle(name)
	}
	if found.idle == nil && len(n.idle) == 0 {
		return
	}
	n.d.globs[n] = n.route.end
	for key := range n.d.found {
		if name := filepath.Base(key.Path); filepath.Dir(key.Path) == n.route.end && found.idle[name] != nil {
			found.idle[name]()
			delete(found.idle, name)
			n.endIdle(name)
		}
	}
}

// wakeIdle follows the finding of a folder by some source, for the same reason.
func (d *Discovery) wakeIdle(path string) {
	for n, dir := range d.globs {
		if name := filepath.Base(path); filepath.Dir(path) == dir && n.idle[name] != nil {
			n.lookAt(name)
		}
	}
}

func (n *node) endIdle(name string) {
	if cancel := n.idle[name]; cancel != nil {
		cancel()
		delete(n.idle, name)
	}
}
