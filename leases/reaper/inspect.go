package reaper

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/backoff"
	"github.com/leasereap/leasereap/leases/internal/evidence"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/internal/wording"
)

// Report is a record, the evidence about it, and the verdict. Its strings come
// from other programs: pass them through events.Escape before showing them.
type Report struct {
	// Path is the record, or the database that has it under the key Row.
	Path, Row string
	Source    string
	Record    leases.Record
	// Fields are those that the record's format allows to be shown.
	Fields  map[string]string
	Facts   leases.Facts
	Verdict leases.Verdict
	// Because is the verdict in words, and Next what a watcher would do.
	Because, Next string
}

// Inspect judges every record of the sources, and changes nothing. If a source
// cannot be read, it returns the others' reports beside the error.
func Inspect(sources []Source) ([]Report, error) {
	all, err := place(sources, func(Source) bool { return true })
	if err != nil {
		return nil, err
	}
	folders, err := foldersOf(locationsOf(all))
	fail := func(folder *source.Folder, failure error) {
		if path, _ := folder.Describe(); failure != nil && !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, fmt.Errorf("%s: %w", path, failure))
		}
	}
	byFolder := make([][]foundRecord, len(folders))
	for i, folder := range folders {
		fail(folder, whileBusy(func() (err error) { byFolder[i], err = readAll(folder); return err }))
		folder.Close()
	}
	var reports []Report
	scan := sync.OnceValue(evidence.ScanContainers) // made only now that all are read
	for i, folder := range folders {
		for _, r := range byFolder[i] {
			if failure := folder.Open(); failure != nil {
				fail(folder, failure)
				break
			}
			if report, present := r.currentReport(scan); present {
				reports = append(reports, report)
			}
		}
		folder.Close()
	}
	slices.SortStableFunc(reports, func(a, b Report) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Row, b.Row)) })
	return reports, err
}

// InspectPath judges one record as a watcher of these sources would. The error is
// fs.ErrNotExist if there is no such record.
func InspectPath(path string, sources []Source) (Report, error) {
	r, err := find(path, sources)
	if err != nil {
		return Report{}, err
	}
	defer r.folder.Close()
	if report, present := r.currentReport(evidence.ScanContainers); present {
		return report, nil
	}
	return Report{}, noRecord(path)
}

// place returns the wanted sources, and puts those for projects into each project.
func place(sources []Source, wanted func(Source) bool) ([]*source.Source, error) {
	if _, _, err := evidence.Here(); err != nil {
		return nil, err
	}
	prepared, err := prepare(only(sources, wanted))
	all, inProjects := split(prepared)
	if len(inProjects) == 0 || !servesProjects(sources) {
		return all, err
	}
	prepared, err = prepare(only(sources, namesProjects))
	namingProjects, _ := split(prepared)
	for _, project := range knownProjects(namingProjects) {
		for _, s := range inProjects {
			all = append(all, s.In(project))
		}
	}
	return all, err
}

func only(sources []Source, wanted func(Source) bool) []Source {
	return slices.DeleteFunc(slices.Clone(sources), func(s Source) bool { return !wanted(s) })
}

func locationsOf(sources []*source.Source) (locations []source.Location) {
	for _, s := range sources {
		locations = append(locations, s.Root().Locations()...)
	}
	return locations
}

// knownProjects returns the remembered projects, and those that the sources' records name.
// It leaves failures for the reading that follows to report.
func knownProjects(sources []*source.Source) (projects []string) {
	for _, project := range remembered() {
		projects = append(projects, project.Path)
	}
	folders, _ := foldersOf(locationsOf(sources))
	for _, folder := range folders {
		records, _ := readAll(folder)
		folder.Close()
		for _, r := range records {
			if project, ok := source.Project(r.Project); ok {
				projects = append(projects, project)
			}
		}
	}
	slices.Sort(projects)
	return slices.Compact(projects)
}

// foldersOf merges the locations that lead to the same records.
func foldersOf(locations []source.Location) (folders []*source.Folder, failures error) {
	var keys []source.Key
	byKey := map[source.Key][]source.Location{}
	for _, l := range locations {
		switch key, err := l.Identify(); {
		case err == nil:
			if byKey[key] = append(byKey[key], l); len(byKey[key]) == 1 {
				keys = append(keys, key)
			}
		case !errors.Is(err, fs.ErrNotExist):
			failures = errors.Join(failures, err)
		}
	}
	settings := &source.Settings{Policy: lifecycle.Policy{PollInterval: time.Second}}
	for _, key := range keys {
		folders = append(folders, source.NewFolder(key, byKey[key], settings))
	}
	return folders, failures
}

// whileBusy waits out a database that is being written.
func whileBusy(try func() error) error {
	for retry := (backoff.Backoff{}); ; time.Sleep(retry.Next(time.Now(), 10*time.Millisecond)) {
		if err := try(); !errors.Is(err, store.ErrBusy) || retry.Waited(time.Now()) > lifecycle.SettleTime {
			return err
		}
	}
}

// foundRecord is a record that has been read from a folder that is still open.
type foundRecord struct {
	store.Entry
	terms  *source.Terms
	folder *source.Folder
}

func read(folder *source.Folder, name string) (r foundRecord, err error) {
	if r.folder, err = folder, folder.Open(); err == nil {
		r.Entry, r.terms, err = folder.Read(name)
	}
	return r, err
}

func readAll(folder *source.Folder) (records []foundRecord, err error) {
	if err := folder.Open(); err != nil {
		return nil, err
	}
	var names []string
	for listed, err := range folder.List() {
		if err != nil {
			return nil, err
		} else if !listed.Tombstone {
			names = append(names, listed.Name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if r, err := read(folder, name); err == nil {
			records = append(records, r)
		} else if !errors.Is(err, store.ErrAbsent) {
			return nil, err
		}
	}
	return records, nil
}

// find leaves the record's folder open.
func find(path string, sources []Source) (r foundRecord, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return r, err
	}
	candidates, err := place(sources, func(s Source) bool { return s.mayHave(path) })
	if err != nil {
		return r, err
	}
	var locations []source.Location
	for _, s := range candidates {
		locations = append(locations, s.Root().LocationsOf(path)...)
	}
	var failures error
	for _, l := range locations {
		name, _ := l.NameOf(path)
		folders, err := foldersOf(slices.DeleteFunc(slices.Clone(locations), func(other source.Location) bool {
			theirs, _ := other.NameOf(path)
			return theirs != name
		}))
		failures = cmp.Or(failures, err)
		for _, folder := range folders {
			if err = whileBusy(func() (err error) { r, err = read(folder, name); return err }); err == nil {
				return r, nil
			}
			if folder.Close(); !errors.Is(err, store.ErrAbsent) && !errors.Is(err, fs.ErrNotExist) {
				failures = cmp.Or(failures, fmt.Errorf("%v: %w", l, err))
			}
		}
	}
	return r, cmp.Or[error](failures, noRecord(path))
}

// noRecord is an fs.ErrNotExist that does not claim that there is no such file.
type noRecord string

func (path noRecord) Error() string   { return string(path) + " is no record of a known format" }
func (noRecord) Is(target error) bool { return target == fs.ErrNotExist }

func (r foundRecord) site() leases.Site { return r.terms.Apply(*r.folder.Site(false)) }

// currentReport reads the record again after any verdict but alive. An owner that has
// removed or replaced its record since our read, and then exited, has left nothing stale.
func (r foundRecord) currentReport(scan func() *evidence.ContainerScan) (report Report, present bool) {
	for range 3 {
		if report = r.report(scan); report.Verdict.State == leases.Alive {
			break
		}
		again, err := read(r.folder, r.Name)
		if errors.Is(err, store.ErrAbsent) {
			return Report{}, false
		} else if err != nil || again.Sum == r.Sum {
			break
		}
		r, scan = again, evidence.ScanContainers
	}
	return report, true
}

func (r foundRecord) report(scan func() *evidence.ContainerScan) Report {
	facts := evidence.Once(r.Record, r.folder.Survey(&r.Entry, r.site(), r.terms.Store.Lock(r.Entry)), scan)
	p := lifecycle.Predict(r.Entry, facts, func() error { return r.terms.Store.Check(r.Entry) }, r.terms.Policy, time.Now())
	path, row := r.terms.Locate(r.Name)
	return Report{
		Path: path, Row: row, Source: r.terms.Source, Record: r.Record, Fields: r.FieldMap(), Facts: facts, Verdict: p.Verdict,
		Because: wording.Because(p.Verdict, r.Record, facts), Next: wording.Next(p, r.Entry, r.terms.Policy),
	}
}
