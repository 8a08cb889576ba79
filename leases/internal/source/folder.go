package source

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/evidence"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/notify"
	"github.com/leasereap/leasereap/leases/internal/presence"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/internal/table"
)

// Settings are the same for every folder.
type Settings struct {
	// Policy gives Once, Notes and PollInterval.
	Policy lifecycle.Policy
	DryRun bool
	// Notifier is nil for a single look, which neither watches nor announces our presence.
	Notifier *notify.Notifier
	// UseProject keeps a project served and remembered, until done.
	UseProject func(path string) (done func())
}

// Folder is one folder or table, as all the sources that lead to it see it. It
// does no I/O until Open, and belongs to one goroutine.
type Folder struct {
	key       Key
	settings  *Settings
	views     []view
	dir       *dirfd.Dir     // nil while closed
	site      *leases.Site   // nil until the first Open
	inOwnRoot bool           // it is on the root mount of our container
	presence  *presence.Lock // from Open until Leave
	last      *Terms         // records share their terms where those are equal
}

// view is one source's store for the folder.
type view struct {
	Location
	store.Store
}

// NewFolder merges locations that have the same key.
func NewFolder(key Key, locations []Location, settings *Settings) *Folder {
	f := &Folder{key: key, settings: settings}
	noLease := slices.ContainsFunc(locations, func(l Location) bool { return l.Source.Formats[0].OpensNonblocking })
	for _, l := range locations {
		f.views = append(f.views, view{l, f.newStore(l, noLease)})
	}
	// The first that can read a record removes it, so those that know a guard go first.
	unguarded := func(v view) int {
		if v.Source.Formats[0].Guard == nil {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(f.views, func(a, b view) int { return unguarded(a) - unguarded(b) })
	return f
}

func (f *Folder) newStore(l Location, noLease bool) store.Store {
	s := l.Source
	if s.inDatabase() {
		return &table.Table{File: l.Only, Path: filepath.Join(f.key.Path, l.Only), Format: s.Formats[0]}
	}
	named := s.Formats[0].NamesFiles(l.Only)
	folder := &store.Folder{Path: f.key.Path, Formats: s.Formats, Only: l.Only, Named: named, Literal: s.OneRecord, AnyContents: s.AnyContents, NoLease: noLease, Judge: f.judge}
	switch s.Formats[0].Kind {
	case formats.GitLock:
		return &store.GitFolder{Folder: folder}
	case formats.Socket:
		return &store.SocketFolder{Folder: folder, OursOnly: s.SeenOnly, Noted: func(e *store.Entry) []leases.Owner { return f.Evidence().NotedOwners(e, *f.site) }}
	default:
		return folder
	}
}

// judge is asked about a successor that a capture has caught, whose owner we never saw.
func (f *Folder) judge(e store.Entry) leases.Verdict {
	if !f.inOwnRoot && !slices.ContainsFunc(f.views, func(v view) bool { return !v.Source.SeenOnly }) {
		return leases.Verdict{State: leases.Unknown, Reason: leases.SharedVolume}
	}
	site := *f.site
	if slices.ContainsFunc(f.views, func(v view) bool { return v.Source.SharedPIDSpace }) {
		site.PIDSpace = leases.SharedPIDSpace
	}
	return leases.Judge(e.Record, evidence.Once(e.Record, f.Survey(&e, site, leases.NoLock), evidence.ScanContainers))
}

// Dir is the folder's path, as its first source spells it.
func (f *Folder) Dir() string { return f.views[0].Dir }

// Describe returns the folder's path and the name of a source, for events.
func (f *Folder) Describe() (path, source string) {
	return f.views[0].String(), f.views[0].Source.Label(nil)
}

// Open does nothing if the folder is open. The error is fs.ErrNotExist if its path
// now leads nowhere, or to another folder.
func (f *Folder) Open() error {
	if f.dir != nil {
		f.announce()
		return nil
	}
	dir, err := dirfd.Open(f.views[0].Dir)
	if err != nil {
		return err
	}
	info, err := dir.Info()
	if err == nil && info.ID != f.key.id {
		err = fmt.Errorf("%s has been replaced: %w", f.views[0].Dir, fs.ErrNotExist)
	}
	if err == nil && f.site == nil {
		err = f.findSite(dir)
	}
	if err != nil {
		dir.Close()
		return err
	}
	f.attach(dir)
	if f.settings.Notifier != nil && slices.ContainsFunc(f.views, f.reportsTakeovers) {
		store.AskForTakeovers(dir)
	}
	f.announce()
	return nil
}

func (f *Folder) findSite(dir *dirfd.Dir) error {
	site, err := evidence.SiteOf(dir)
	if err != nil {
		return err
	}
	if evidence.Exported(f.key.Path) {
		site.Sharing |= leases.ByExport
	}
	f.site, f.inOwnRoot = &site, evidence.InOwnRoot(dir)
	return nil
}

func (f *Folder) attach(dir *dirfd.Dir) {
	for _, v := range f.views {
		v.Attach(dir)
	}
	f.dir = dir
}

// EndPass disconnects from a database.
func (f *Folder) EndPass() {
	for _, v := range f.views {
		v.EndPass()
	}
}

// Close lets the folder's filesystem be unmounted. Open may follow.
func (f *Folder) Close() {
	if dir := f.dir; dir != nil {
		f.attach(nil)
		dir.Close()
	}
}

// MayStayOpen is false if the open folder would be in the user's way, or if it has one of our last descriptors.
func (f *Folder) MayStayOpen() bool { return f.dir == nil || f.dir.MayStayOpen() && !f.blocksRenames() }

// blocksRenames holds in a project on Windows, where no folder above an open one can be renamed.
func (f *Folder) blocksRenames() bool {
	return runtime.GOOS == "windows" && slices.ContainsFunc(f.views, func(v view) bool {
		_, inProject := v.Project()
		return inProject || v.Source.SeenOnly
	})
}

// Use says that the folder has records or tombstones, until done. It then has first call
// on a watch, and its project is not dropped.
func (f *Folder) Use() (done func()) {
	var ends []func()
	if f.settings.Notifier != nil {
		ends = append(ends, f.settings.Notifier.Prefer(f.key.Path))
	}
	if project, ok := f.Project(); ok {
		ends = append(ends, f.settings.UseProject(project))
	}
	return func() {
		for _, end := range ends {
			end()
		}
	}
}

// Site says where a record that is read for the first time was found. Records share
// one value for as long as nothing in it changes.
func (f *Folder) Site(arrived bool) *leases.Site {
	site := *f.site
	site.Arrived = leases.BeforeWatch
	if arrived {
		site.Arrived = leases.DuringWatch
		site.Host, _ = os.Hostname()
	}
	if site != *f.site {
		f.site = new(site)
	}
	return f.site
}

// List may yield a name twice. It leaves out the tombstones of sources that only report.
func (f *Folder) List() iter.Seq2[store.Listed, error] {
	return func(yield func(store.Listed, error) bool) {
		for _, v := range f.views {
			for listed, err := range v.List() {
				if (!listed.Tombstone || err != nil || f.recovers(v)) && !yield(listed, err) || err != nil {
					return
				}
			}
		}
	}
}

func (f *Folder) recovers(v view) bool { return !f.settings.DryRun && v.Source.Recovers() }

// reportsTakeovers holds for a source of all our own leases in the folder.
func (f *Folder) reportsTakeovers(v view) bool {
	return v.Only == "" && v.Source.Formats[0].Locked != nil && f.recovers(v)
}

// Recover is a store's Recover, by the first source that knows the tombstone.
func (f *Folder) Recover(file string) (store.Tombstone, *Terms, error) {
	for _, v := range f.views {
		if !f.recovers(v) {
			continue
		}
		if t, err := v.Recover(file); !errors.Is(err, store.ErrAbsent) {
			return t, f.merge(v, t.Entry, []reading{{v, t.Entry}}), err
		}
	}
	return store.Tombstone{}, nil, store.ErrAbsent
}

// Watch calls changed, on another goroutine, for what concerns the sources. Where
// it returns false, events may not come, and the caller has to Poll.
func (f *Folder) Watch(changed func(change store.Change, e notify.Event)) (cancel func(), complete bool) {
	if f.blocksRenames() {
		return func() {}, false
	}
	interest := notify.Names // a write to any file in a temporary folder would wake us
	for _, v := range f.views {
		if locks, ok := v.Store.(*store.GitFolder); ok {
			locks.Changed = func(name string) { changed(store.OneRecord, notify.Event{Name: name}) }
		}
		if v.Source.Formats[0].Kind != formats.Socket {
			interest = notify.Contents
		}
	}
	cancel, err := f.settings.Notifier.Watch(f.key.Path, interest, "", func(e notify.Event) {
		change := store.Everything
		if e.Name != "" {
			change = f.largest(func(s store.Store) store.Change { return s.Notice(e.Name, e.Written) })
		}
		if change != store.Nothing {
			changed(change, e)
		}
	})
	if err != nil {
		return func() {}, false
	}
	return cancel, !f.site.Remote()
}

// WatchInside watches a directory record, of whose edits its folder hears nothing.
func (f *Folder) WatchInside(name string, changed func()) (cancel func(), complete bool) {
	cancel, err := f.settings.Notifier.Watch(filepath.Join(f.key.Path, name), notify.Inside, "", func(notify.Event) { changed() })
	if err != nil {
		return func() {}, false
	}
	return cancel, true
}

// Poll is a store's Poll.
func (f *Folder) Poll() store.Change { return f.largest(store.Store.Poll) }

func (f *Folder) largest(ask func(store.Store) store.Change) (change store.Change) {
	for _, v := range f.views {
		change = max(change, ask(v.Store))
	}
	return change
}
