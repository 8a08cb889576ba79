package notify

import (
	"math"
	"os"
	"strconv"
	"strings"
	"time"
)

// All of a user's programs share one limit on inotify watches, and an editor that finds it
// used up stops working. So we take a quarter at most. The folders that are preferred, and
// then those that changed last, have a watch of the kernel's. The rest are polled slowly.

// folderUse is what we know of one path that is watched or preferred.
type folderUse struct {
	path      string
	watches   []*watch
	preferred int
	beginning int       // calls of Watch under way; the kernel may have a watch that we cannot yet remove
	inKernel  bool      // it counts towards our share
	changed   time.Time // zero until we have heard of a change, or had to look
	// seen is how it looked at the last poll, and device its filesystem.
	seen   folderState
	device uint64
}

// rank orders the folders' claims on a watch of the kernel's.
func (u *folderUse) rank() int64 {
	if u.preferred > 0 {
		return math.MaxInt64
	}
	return max(u.changed.UnixMilli(), 0)
}

// shareOfWatches reads both the system's limit and that of our user namespace.
func shareOfWatches() int {
	limit := math.MaxInt
	for _, path := range []string{"/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"} {
		text, _ := os.ReadFile(path)
		if n, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			limit = min(limit, n)
		}
	}
	if limit == math.MaxInt { // Android hides them
		limit = 8192 // the lowest default of any kernel
	}
	return limit / 4
}

// Prefer gives a folder first call on a watch of the kernel's, until done.
func (n *Notifier) Prefer(dir string) (done func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	u := n.use(dir)
	u.preferred++
	if u.preferred == 1 {
		u.seen = folderState{} // if it is polled, the next poll has it watched again
	}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		u.preferred--
		n.lowestRank = min(n.lowestRank, u.rank())
		n.tidy(u)
	}
}

// Behind reports whether some folders are polled, so that Flush misses their changes.
func (n *Notifier) Behind() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.polled) > 0
}

// The methods below are called with mu held.

func (n *Notifier) use(dir string) *folderUse {
	if n.uses[dir] == nil {
		n.uses[dir] = &folderUse{path: dir}
	}
	return n.uses[dir]
}

// tidy gives back what a folder no longer needs.
func (n *Notifier) tidy(u *folderUse) {
	if len(u.watches) > 0 {
		return
	}
	if u.inKernel {
		u.inKernel, n.taken = false, n.taken-1
	}
	delete(n.polled, u)
	if u.preferred == 0 {
		delete(n.uses, u.path)
	}
}

// admit counts a folder towards our share, if there is room or one of a lower rank can make it.
func (n *Notifier) admit(u *folderUse) bool {
	if u.inKernel {
		return true
	}
	if n.taken >= n.share && !n.evictBelow(u.rank()) {
		return false
	}
	u.inKernel, n.taken, n.lowestRank = true, n.taken+1, min(n.lowestRank, u.rank())
	return true
}

func (n *Notifier) evictBelow(rank int64) bool {
	if rank <= n.lowestRank {
		return false
	}
	var lowest *folderUse
	n.lowestRank = math.MaxInt64
	for _, u := range n.uses {
		if !u.inKernel {
			continue
		}
		n.lowestRank = min(n.lowestRank, u.rank())
		if u.beginning == 0 && u.rank() < rank {
			lowest, rank = u, u.rank()
		}
	}
	if lowest == nil {
		return false
	}
	for _, w := range lowest.watches {
		n.unregister(w)
	}
	lowest.inKernel, lowest.seen, n.taken = false, folderState{}, n.taken-1
	n.poll(lowest)
	return true
}
