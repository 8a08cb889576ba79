package store

import (
	"cmp"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/git"
	"github.com/leasereap/leasereap/watcher/process"
)

// GitFolder is a Store of the locks in a git directory. They name nobody, but once we have seen
// which git made an index.lock, it is a record of that git. The name of a lock in another
// folder, such as refs/heads, is its relative path.
type GitFolder struct {
	*Folder
	// Changed is set while the folder is watched. It has the lock of that name read again.
	Changed func(name string)

	known  map[string]*knownLock
	missed Sum  // the last version of index.lock whose maker we did not find
	walked bool // the subfolders have been listed. They are not watched, so once has to do
}

// knownLock is a lock whose owner we have learned.
type knownLock struct {
	git.Maker
	by    leases.KnownBy
	heirs []process.Identity
	// While its git may write to it, a lock is known by its inode, which we hold. Then by its sum.
	inode *os.File
	id    dirfd.ID
	sum   Sum
	// abandoned is when we found that all who worked on it had exited, or zero.
	abandoned time.Time
}

const indexLock = "index.lock"

// A lock that we only assume to be a dead git's has to stay unchanged for quietTime. The index.lock
// goes last, so that the next git finds none of them, but it waits no longer than lastLockTime.
const (
	quietTime    = time.Second
	lastLockTime = quietTime + 500*time.Millisecond
)

// within calls do with the folder that has a lock or tombstone, and its name there.
func (g *GitFolder) within(name string, do func(f *Folder, name string) error) error {
	folder, base := path.Split(name)
	if folder == "" {
		return do(g.Folder, name)
	}
	f := &Folder{Path: filepath.Join(g.Path, folder), Formats: g.Formats, Only: base, Named: true, Literal: true}
	if t, ok := ParseTombstone(base); ok {
		f.Only = t.Name
	}
	var err error
	if f.Dir, err = dirfd.Open(f.Path); err != nil {
		return ErrAbsent
	}
	defer f.Dir.Close()
	return do(f, base)
}

// List implements Store.
func (g *GitFolder) List() iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		for listed, err := range g.Folder.List() {
			if !yield(listed, err) || err != nil {
				return
			}
		}
		if g.walked || g.Only != "" {
			return
		}
		for name := range git.FilesNearLocks(g.Path) {
			_, tombstone := ParseTombstone(path.Base(name))
			if (tombstone || git.HasLockName(name)) && !yield(Listed{name, tombstone}, nil) {
				return
			}
		}
		g.walked = true
	}
}

// Refusal implements Store. Only this store may remove git's locks.
func (g *GitFolder) Refusal(e Entry) string {
	if why := g.Folder.Refusal(e); why != GitsLock {
		return why
	}
	return ""
}

// Read implements Store.
func (g *GitFolder) Read(name string) (e Entry, err error) {
	err = g.within(name, func(f *Folder, name string) (err error) {
		e, err = f.Read(name)
		return err
	})
	e.Name = name
	if err != nil || !g.knows(e) {
		g.forget(name)
	}
	if err == nil && name == indexLock && g.known[name] == nil && g.Changed != nil && e.Sum != g.missed {
		g.missed = e.Sum
		g.findMaker()
	}
	if k := g.known[name]; k != nil {
		e.SetOwners(ownersHere(slices.Concat(k.Gits, k.heirs)), k.by)
	}
	return e, err
}

func (g *GitFolder) knows(e Entry) bool {
	k := g.known[e.Name]
	if k != nil && k.inode != nil {
		return g.indexIs(k.id)
	}
	return k != nil && k.sum == e.Sum
}

func (g *GitFolder) indexIs(id dirfd.ID) bool {
	info, err := g.Dir.Stat(indexLock)
	return err == nil && info.ID == id
}

func (g *GitFolder) findMaker() {
	inode, info, err := g.Dir.HoldInode(indexLock)
	if err != nil {
		return
	}
	if info.Mine && !g.Dir.Remote() {
		if maker, found := git.FindMaker(indexLock, info.ID, func() bool { return g.indexIs(info.ID) }); found {
			if g.known == nil {
				g.known = map[string]*knownLock{}
			}
			g.known[indexLock] = &knownLock{Maker: maker, by: leases.ByOpenLock, inode: inode, id: info.ID}
			return
		}
	}
	inode.Close()
}

func (g *GitFolder) forget(name string) {
	if k := g.known[name]; k != nil {
		k.releaseInode()
	}
	delete(g.known, name)
}

// releaseInode lets the filesystem be unmounted, should a dead lock stay.
func (k *knownLock) releaseInode() {
	if k.inode != nil {
		k.inode.Close()
		k.inode = nil
	}
}

// Check implements Store.
func (g *GitFolder) Check(e Entry) error {
	if e.KnownBy != leases.ByRecord {
		if err := g.checkAbandoned(e, time.Time{}); err != nil {
			return err
		}
	}
	return g.within(e.Name, func(f *Folder, name string) error {
		e.Name = name
		return f.Check(e)
	})
}

// Capture implements Store.
func (g *GitFolder) Capture(e Entry, a Attempt) (t Tombstone, err error) {
	switch a.Reason {
	case leases.FreedByUser:
	case leases.Expired:
		err = reworded{ErrRefused, GitsLock}
	default:
		err = g.checkAbandoned(e, a.LastExit)
	}
	if err != nil {
		return Tombstone{Entry: e}, err
	}
	name := e.Name
	err = g.within(name, func(f *Folder, base string) (err error) {
		e.Name = base
		t, err = f.Capture(e, a)
		return err
	})
	if err == nil {
		g.forget(name)
	}
	t.Name = name
	return t, err
}

// checkAbandoned runs once a lock's known owners have exited, and looks for others. It returns
// ErrChanged if it has found some, which the next Read gives.
func (g *GitFolder) checkAbandoned(e Entry, lastExit time.Time) error {
	k := g.known[e.Name]
	switch {
	case e.KnownBy != leases.ByRecord && !g.knows(e):
		return ErrChanged
	case e.KnownBy == leases.ByIndexLock && time.Since(k.abandoned) < quietTime:
		return ErrBusy
	case e.KnownBy != leases.ByOpenLock:
		lock := git.Lock{Path: filepath.Join(g.Path, e.Name), Written: e.Written, User: e.UID}
		if len(lock.PossibleOwners()) > 0 {
			return ErrLocked
		}
		return nil
	}
	if k.abandoned.IsZero() {
		k.heirs = k.Heirs(g.Path)
		if now, err := g.Folder.Read(indexLock); len(k.heirs) > 0 || err != nil || now.Sum != e.Sum {
			return ErrChanged
		}
		k.sum, k.abandoned = e.Sum, time.Now()
		k.releaseInode()
		g.learnCommitLocks(k, cmp.Or(lastExit, k.abandoned))
	}
	if len(g.known) > 1 && time.Since(k.abandoned) < lastLockTime {
		return ErrBusy
	}
	return nil
}

// learnCommitLocks gives the index.lock's owner to the other locks that were made while it ran.
// git closes those too soon for us to see who has them open.
func (g *GitFolder) learnCommitLocks(index *knownLock, lastExit time.Time) {
	for _, lock := range git.CommitLocks(g.Path) {
		name, _ := filepath.Rel(g.Path, lock)
		e, err := g.Read(filepath.ToSlash(name))
		if err == nil && e.UID == strconv.Itoa(os.Geteuid()) && e.Written.After(index.Started().Add(-leases.Grain)) && !e.Written.After(lastExit) {
			g.known[e.Name] = &knownLock{Maker: index.Maker, by: leases.ByIndexLock, sum: e.Sum, abandoned: index.abandoned}
			g.Changed(e.Name)
		}
	}
}

// Recover implements Store.
func (g *GitFolder) Recover(file string) (t Tombstone, err error) {
	err = g.within(file, func(f *Folder, file string) (err error) {
		t, err = f.Recover(file)
		return err
	})
	folder, _ := path.Split(file)
	t.Name = folder + t.Name
	return t, err
}

// Delete implements Store.
func (g *GitFolder) Delete(t *Tombstone) error {
	whole := t.Name
	defer func() { t.Name = whole }()
	return g.within(whole, func(f *Folder, name string) error {
		t.Name = name
		return f.Delete(t)
	})
}
