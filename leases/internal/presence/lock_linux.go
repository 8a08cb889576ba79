package presence

import (
	"path/filepath"
	"sync"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// Lock announces this sidecar on one folder. A nil Lock is valid, and does nothing.
type Lock struct {
	dir   *dirfd.Dir
	id    dirfd.ID
	users int

	claiming sync.Mutex
	claims   map[int64]int // how many keys have each offset
}

// locks shares one descriptor among all users of a folder, since many presets lock the
// home folder. Every byte stays locked until the last user is done, which can only make
// other sidecars more cautious.
var locks = struct {
	sync.Mutex
	byFolder map[dirfd.ID]*Lock
}{byFolder: map[dirfd.ID]*Lock{}}

// InFolder announces us in a folder that has records. It returns nil if it cannot.
func InFolder(dir *dirfd.Dir) *Lock { return take(dir, theFolder, dir.Reopen) }

// OnPath announces us at a source's path, before any record is written there. It locks the path's
// folder and those above it, for as long as shared reports that other containers can use them. So
// the end of the path need not exist, and may be deleted and made again.
func OnPath(path string, scope Scope, shared func(*dirfd.Dir) bool) (taken Locks) {
	missing := "."
	dir, err := dirfd.Open(path)
	for ; err != nil; dir, err = dirfd.Open(path) {
		if path == filepath.Dir(path) {
			return nil
		}
		path, missing = filepath.Dir(path), filepath.Join(filepath.Base(path), missing)
	}
	defer dir.Close()
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	for above, relative := range upwards(dir, path) {
		if !shared(above) {
			break
		}
		taken = append(taken, take(above, placeOf(filepath.Join(relative, missing), scope), above.Detach))
	}
	return taken
}

// take locks our byte for a place on a folder, or returns nil. It does its I/O outside
// the mutex, so a folder that hangs blocks no other.
func take(dir *dirfd.Dir, p place, reopen func() (*dirfd.Dir, error)) *Lock {
	info, err := dir.Info()
	if err != nil {
		return nil
	}
	l := share(info.ID, nil)
	if l == nil {
		opened, err := reopen()
		if err != nil {
			return nil
		}
		if !opened.MayStayOpen() {
			opened.Close()
			return nil
		}
		l = share(info.ID, opened)
		if l.dir != opened {
			opened.Close()
		}
	}
	if l.dir.LockByte(offset(p, EndsNamespace(), Own())) != nil {
		l.Release()
		return nil
	}
	return l
}

// share adds a user to a folder's Lock. If there is no Lock yet, it makes one from
// opened, or returns nil if opened is nil.
func share(id dirfd.ID, opened *dirfd.Dir) *Lock {
	locks.Lock()
	defer locks.Unlock()
	l := locks.byFolder[id]
	if l == nil {
		if opened == nil {
			return nil
		}
		l = &Lock{dir: opened, id: id, claims: map[int64]int{}}
		locks.byFolder[id] = l
	}
	l.users++
	return l
}

// Release gives up one use of the lock.
func (l *Lock) Release() {
	if l == nil {
		return
	}
	locks.Lock()
	l.users--
	last := l.users == 0
	if last {
		delete(locks.byFolder, l.id)
	}
	locks.Unlock()
	if last {
		l.dir.Close()
	}
}

// Abandon is Release for a folder that still has records. If our exit ends our
// namespace, it keeps the lock until then: the records' notes tell others that a free
// lock means that the namespace has ended.
func (l *Lock) Abandon() {
	if l != nil && (!EndsNamespace() || l.dir.Removed()) {
		l.Release()
	}
}
