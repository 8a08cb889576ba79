package records

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/leasereap/leasereap/leases/internal/evidence"
	"github.com/leasereap/leasereap/leases/internal/recognise"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/reaper"
)

// List judges every record of the sources, in order of path, and changes nothing. If a source
// cannot be read, it returns the others' records beside the error.
func List(given []reaper.Source) ([]Diagnosis, error) { return list(given, whenUnknown, newPasses()) }

func list(given []reaper.Source, depth depth, passes passes) ([]Diagnosis, error) {
	specs := specsOf(given)
	sources, err := source.CheckAll(specs)
	if _, _, failure := evidence.Here(); failure != nil || err != nil {
		return nil, cmp.Or(failure, err)
	}
	placed, inProjects := source.Split(sources)
	if len(inProjects) > 0 {
		for _, project := range knownProjects(specs) {
			for _, s := range inProjects {
				placed = append(placed, s.In(project))
			}
		}
	}
	records, readErr := readAll(placed)
	var all []Diagnosis
	judgeErr := judgeAll(records, depth, passes, func(_ *Record, d Diagnosis) { all = append(all, d) })
	slices.SortStableFunc(all, func(a, b Diagnosis) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Row, b.Row)) })
	return all, errors.Join(readErr, judgeErr)
}

// readAll leaves the records' folders closed.
func readAll(sources []*source.Source) (records []*Record, failures error) {
	var locations []source.Location
	for _, s := range sources {
		locations = append(locations, s.Root().Locations()...)
	}
	folders, failures := foldersOf(locations)
	for _, folder := range folders {
		found, err := readFolder(folder)
		folder.Close()
		records, failures = append(records, found...), errors.Join(failures, folderFailure(folder, err))
	}
	return records, failures
}

func folderFailure(folder *source.Folder, err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	path, _ := folder.Describe()
	return fmt.Errorf("%s: %w", path, err)
}

func readFolder(folder *source.Folder) (records []*Record, err error) {
	if err := folder.Open(); err != nil {
		return nil, err
	}
	var names []string
	err = whileBusy(func() error {
		for listed, err := range folder.List() {
			if err != nil {
				return err
			} else if !listed.Tombstone {
				names = append(names, listed.Name)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if r, err := read(folder, name); err == nil {
			records = append(records, r)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		} else if r := lockDirectory(folder, name); r != nil {
			records = append(records, r)
		}
	}
	return records, nil
}

// lockDirectory finds a lock directory that has the name of a record which should be a file. It blocks its program all the same.
func lockDirectory(folder *source.Folder, name string) *Record {
	path := filepath.Join(folder.Dir(), name)
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		return nil
	}
	g, ok := recognise.New(nil).Entry(path, fs.ModeDir)
	if !ok || g.Place != "" {
		return nil
	}
	r, _ := Query{}.openAs(g)
	if r != nil {
		r.Close()
	}
	return r
}

// judgeAll makes one pass over the processes for all the records, and keeps one folder open at
// a time. It leaves out a record that has gone.
func judgeAll(records []*Record, depth depth, passes passes, judged func(*Record, Diagnosis)) (failures error) {
	var failed *source.Folder
	for i, r := range records {
		if r.folder == failed {
			continue
		}
		if err := r.folder.Open(); err != nil {
			failed, failures = r.folder, errors.Join(failures, folderFailure(r.folder, err))
		} else if d, err := r.diagnoseCurrent(depth, passes); err == nil {
			judged(r, d)
		}
		if i+1 == len(records) || records[i+1].folder != r.folder {
			r.Close()
		}
	}
	return failures
}

// Closed lists the folders of optional sources that we may not read.
func Closed(sources []reaper.Source) (folders []string) {
	checked, _ := source.CheckAll(specsOf(sources))
	placed, _ := source.Split(checked)
	for _, s := range placed {
		for _, l := range s.Root().Locations() {
			if _, err := l.Identify(); errors.Is(err, source.ErrClosed) {
				folders = append(folders, l.Dir)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(folders)))
}
