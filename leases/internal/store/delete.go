package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

const (
	// maxDepth bounds the descriptors that deleting a tree may take.
	maxDepth = 24
	// deleteSlice is how many entries one call of Delete removes.
	deleteSlice = 128
)

// Delete implements Store.
func (f *Folder) Delete(t *Tombstone) error {
	if t.companions != nil {
		f.deleteCompanions(t.companions)
		t.companions = nil
	}
	if Unguarded(t.Format) && t.Reason != delivered {
		if err := f.putBackIfUsed(*t); err != nil {
			return err
		}
	}
	return f.deleteUnchecked(t)
}

// DeleteAll deletes a tombstone that owes no event, however long that takes.
func (f *Folder) DeleteAll(t Tombstone) error {
	for {
		if err := f.deleteUnchecked(&t); !errors.Is(err, ErrUnfinished) {
			return err
		}
	}
}

func (f *Folder) deleteUnchecked(t *Tombstone) (err error) {
	if t.Format.Kind == "directory" {
		err = f.deleteDirectory(t)
	} else {
		err = f.Dir.Unlink(t.File())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f.deleteNameFile(*t)
	return nil
}

func (f *Folder) deleteDirectory(t *Tombstone) error {
	// A half-deleted directory no longer matches its sum, and would be put back
	// after a crash, so it first takes a name that says what it is.
	if renamed := *t; t.Reason != delivered {
		renamed.Reason = delivered
		if err := f.Dir.Rename(t.File(), renamed.File()); err != nil {
			return err
		}
		*t = renamed
	}
	name := t.File()
	dir, err := f.Dir.Sub(name)
	if errors.Is(err, dirfd.ErrKind) { // version 1 expired a link or FIFO in a lease's place
		return f.Dir.Unlink(name)
	} else if err != nil {
		return err
	}
	defer dir.Close()
	// Most hold the record alone, and need no listing.
	if len(t.Format.Contents) == 0 && t.Format.Record != "" && dir.Unlink(t.Format.Record) == nil && f.Dir.Rmdir(name) == nil {
		return nil
	}
	d := f.deletionOf(t.Format)
	switch left := d.empty(dir, 0); {
	case left == nil:
		return f.Dir.Rmdir(name)
	case errors.Is(left, ErrUnfinished):
		return left
	default:
		return fmt.Errorf("%w in %s: %w", ErrLeftovers, name, left)
	}
}

// deletion is one slice of the work of emptying a directory.
type deletion struct {
	expected []string // patterns
	anything bool
	budget   int // entries that it may yet delete
}

func (f *Folder) deletionOf(format *formats.Format) deletion {
	return deletion{expected: append([]string{format.Record}, format.Contents...), anything: f.AnyContents, budget: deleteSlice}
}

// mayDelete returns why an entry has to stay.
func (d *deletion) mayDelete(name string) error {
	switch {
	case RefusedPath(name) != "":
		return fmt.Errorf("%s is never removed", name)
	case d.anything, slices.ContainsFunc(d.expected, func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok }):
		return nil
	default:
		return fmt.Errorf("its format does not expect %q", name)
	}
}

// empty deletes what it may. It returns ErrUnfinished, or else the first reason
// why anything is left.
func (d *deletion) empty(dir *dirfd.Dir, depth int) (left error) {
	var names []string
	more, before := false, d.budget
	for name, err := range dir.Names() {
		if err != nil {
			return err
		}
		if why := d.mayDelete(name); why != nil {
			left = cmp.Or(left, why)
		} else if len(names) >= d.budget {
			more = true
			break
		} else {
			names = append(names, name)
		}
	}
	for _, name := range names {
		switch err := d.remove(dir, name, depth); {
		case err == nil, errors.Is(err, fs.ErrNotExist):
			d.budget--
		case errors.Is(err, ErrUnfinished):
			return err
		default:
			left = cmp.Or(left, err)
		}
	}
	if more && (d.budget < before || before <= 0) {
		return ErrUnfinished
	}
	return left
}

func (d *deletion) remove(parent *dirfd.Dir, name string, depth int) error {
	if !d.anything {
		return parent.Unlink(name)
	}
	if depth == maxDepth {
		return fmt.Errorf("%s is nested over %d deep", name, maxDepth)
	}
	dir, err := parent.Sub(name)
	if errors.Is(err, dirfd.ErrKind) {
		return parent.Unlink(name)
	} else if err != nil {
		return err
	}
	err = d.empty(dir, depth+1)
	dir.Close()
	if err != nil {
		return err
	}
	return parent.Rmdir(name)
}
