package simulation

import (
	"errors"
	"iter"
	"slices"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/notify"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/internal/store"
)

var errInjected = errors.New("injected failure")

// fakeFolder is a worker.Folder: one folder under one configuration.
type fakeFolder struct {
	*server
	terms    source.Terms
	isOpen   bool
	present  bool // it has a share in the presence lock
	lastPoll int  // folder.renames
}

func (s *server) newFolder() *fakeFolder {
	f := &fakeFolder{server: s, lastPoll: -1}
	site := s.world.siteOf(s.folder())
	f.terms = source.Terms{Policy: s.world.policyOf(s.folder()), Store: fakeStore{f}, PIDSpace: site.PIDSpace, Removal: site.Removal}
	f.terms.Once = s.shared.Once
	s.configurations = append(s.configurations, f)
	return f
}

func (f *fakeFolder) Describe() (path, source string) { return f.folder().name, "" }
func (f *fakeFolder) EndPass()                        {}
func (f *fakeFolder) Close()                          { f.isOpen = false }

func (f *fakeFolder) MayStayOpen() bool { return f.folder().faults.descriptors == never }

func (f *fakeFolder) Use() (done func()) {
	f.uses++
	return func() { f.uses-- }
}

func (f *fakeFolder) Open() error {
	f.inUse = f
	if !f.isOpen && f.folder().faults.open.strikes() {
		f.announced = nil // the worker drops its tombstones, and finds them again
		f.notes.excused = true
		return errInjected
	}
	f.isOpen = true
	f.announce()
	return nil
}

// opened returns the folder. The real one crashes if it is used while closed.
func (f *fakeFolder) opened() *folder {
	if !f.isOpen {
		f.world.violated(closedFolderUsed, f.folder().name)
	}
	return f.folder()
}

func (f *fakeFolder) Site(arrived bool) *leases.Site {
	site := f.world.siteOf(f.folder())
	if arrived {
		site.Arrived = leases.DuringWatch
	}
	return &site
}

func (f *fakeFolder) List() iter.Seq2[store.Listed, error] { return f.terms.Store.List() }
func (f *fakeFolder) Poll() store.Change                   { return f.terms.Store.Poll() }

func (f *fakeFolder) Read(name string) (store.Entry, *source.Terms, error) {
	e, err := f.terms.Store.Read(name)
	if err != nil {
		return e, nil, err
	}
	return e, &f.terms, nil
}

func (f *fakeFolder) Recover(file string) (store.Tombstone, *source.Terms, error) {
	if !f.terms.Keep.Stays() {
		if t, err := f.terms.Store.Recover(file); !errors.Is(err, store.ErrAbsent) {
			return t, &f.terms, err
		}
	}
	return store.Tombstone{}, nil, store.ErrAbsent
}

// watches are those of one worker on its folder.
type watches struct {
	onChange   func(store.Change, notify.Event) // nil while it is not watched
	inside     []*insideWatch
	incomplete int // watches that failed, for which the worker has to poll

	notices []notice // on their way
	// lost is what it takes to make up for the notices that were dropped.
	lost [len(recordNames)]bool
}

type insideWatch struct {
	inode    int
	onChange func()
}

type notice struct {
	name    string // of a record, or ""
	deliver func()
}

func (w *watches) failedWatch() (cancel func(), complete bool) {
	w.incomplete++
	return func() { w.incomplete-- }, false
}

func (f *fakeFolder) Watch(changed func(store.Change, notify.Event)) (cancel func(), complete bool) {
	if f.opened().faults.watch.strikes() {
		return f.failedWatch()
	}
	f.onChange = changed
	return func() { f.onChange = nil }, true
}

func (f *fakeFolder) WatchInside(name string, changed func()) (cancel func(), complete bool) {
	file := f.opened().files[slot(name)]
	if file == nil || f.folder().faults.watch.strikes() {
		return f.failedWatch()
	}
	watch := &insideWatch{file.inode, changed}
	f.inside = append(f.inside, watch)
	return func() {
		f.inside = slices.DeleteFunc(f.inside, func(other *insideWatch) bool { return other == watch })
	}, true
}

func (w *watches) notice(name string, change store.Change, e notify.Event) {
	if onChange := w.onChange; onChange != nil {
		w.notices = append(w.notices, notice{name, func() { onChange(change, e) }})
	}
}

func (w *watches) noticeName(name string, gone bool) {
	w.notice(name, store.OneRecord, notify.Event{Name: name, Gone: gone})
}

func (w *watches) noticeTombstone(file string) {
	w.notice("", store.OneTombstone, notify.Event{Name: file, Written: true})
}

func (s *server) noticeEdit(name string, edited *file) {
	if s.folder().format.Kind == "file" {
		s.noticeName(name, false)
	}
	for _, watch := range s.inside {
		if watch.inode == edited.inode {
			s.notices = append(s.notices, notice{name, watch.onChange})
		}
	}
}

func (w *watches) deliverNotices() bool {
	notices := w.notices
	w.notices = nil
	for _, n := range notices {
		n.deliver()
	}
	return len(notices) > 0
}

func (w *watches) loseNotices() bool {
	notices := w.notices
	w.notices = nil
	for _, n := range notices {
		if n.name != "" {
			w.lost[slot(n.name)] = true
		}
	}
	return len(notices) > 0
}

// overflow says that notices may have been lost.
func (w *watches) overflow() bool {
	if w.onChange != nil {
		w.onChange(store.Everything, notify.Event{})
	}
	return w.onChange != nil
}

// makeUpForLostNotices does the least that has to be enough. A safety listing finds
// the names that came or went, and only an overflow has known records read again.
func (s *server) makeUpForLostNotices() {
	for i, lost := range s.lost {
		if lost && s.seen[i].State != 0 && s.folder().files[i] != nil {
			s.overflow()
		} else if lost {
			s.worker.List()
		}
	}
	clear(s.lost[:])
}
