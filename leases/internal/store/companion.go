package store

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// companion is a file, link or socket that goes with a record.
type companion struct {
	in     *Folder
	info   dirfd.Info
	aside  Tombstone
	opened dirfd.File // open if it is dirfd.Reserved
	moved  bool
}

// companionSet is the companions of one record during its Capture.
type companionSet struct {
	home    *Folder
	others  []*Folder
	members []companion
	marker  string // or "" until it is made
}

// open returns home for "", and for any path that leads there.
func (s *companionSet) open(folder string) (*Folder, error) {
	if folder == "" {
		return s.home, nil
	}
	dir, err := dirfd.Open(folder)
	if err != nil {
		return nil, err
	}
	info, err := dir.Info()
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	for _, known := range append([]*Folder{s.home}, s.others...) {
		if other, err := known.Dir.Info(); err == nil && other.ID == info.ID {
			dir.Close()
			return known, nil
		}
	}
	in := &Folder{Dir: dir, Path: folder}
	s.others = append(s.others, in)
	return in, nil
}

func (s *companionSet) has(c companion) bool {
	return slices.ContainsFunc(s.members, func(m companion) bool { return m.in == c.in && m.aside.Name == c.aside.Name })
}

func (s *companionSet) close() {
	for _, c := range s.members {
		if c.opened.Sharing == dirfd.Reserved {
			c.opened.Close()
		}
	}
	for _, in := range s.others {
		in.Dir.Close()
	}
}

// closingTime is how long after its exit an owner's descriptors may still be open.
const closingTime = 500 * time.Millisecond

// reserve checks that nobody uses the companions. One that is used keeps the record
// if it lies beside it, and elsewhere only itself. record is the reserved record's file.
func (s *companionSet) reserve(record dirfd.ID, access dirfd.Access, lastExit time.Time) error {
	reserved := []dirfd.ID{record} // opening a hard link to one would make us wait for ourselves
	for i := 0; i < len(s.members); {
		c := &s.members[i]
		var err error
		if !slices.Contains(reserved, c.info.ID) {
			err = c.reserve(access)
		}
		switch {
		case err == nil:
			reserved = append(reserved, c.info.ID)
			i++
		case c.in == s.home, errors.Is(err, ErrLocked) && time.Since(lastExit) < closingTime:
			return err
		default:
			s.members = slices.Delete(s.members, i, i+1)
		}
	}
	return nil
}

func (c *companion) reserve(access dirfd.Access) (err error) {
	switch {
	case !c.in.isAt(c.aside.Name, c.aside):
		return ErrChanged
	case !c.info.Socket:
		c.opened, err = c.in.reserveFile(c.aside.Name, access)
		return err
	case c.in.Dir.ProbeSocket(c.in.Path, c.aside.Name) != dirfd.Unbound:
		return ErrLocked
	}
	return nil
}

// reserveFile returns an open file only if it is dirfd.Reserved. It reads nothing.
func (f *Folder) reserveFile(name string, access dirfd.Access) (dirfd.File, error) {
	file, err := f.Dir.Open(name, access)
	switch {
	case errors.Is(err, dirfd.ErrKind): // a link or a socket
		return dirfd.File{}, nil
	case errors.Is(err, fs.ErrNotExist):
		return dirfd.File{}, ErrChanged
	case err != nil, file.Sharing == dirfd.Reserved:
		return file, err
	}
	file.Close()
	if file.Sharing == dirfd.InUse {
		err = ErrLocked
	}
	return dirfd.File{}, err
}

// moveAside frees the companions' names, and checks what it caught. Follow it with finish.
func (s *companionSet) moveAside(record Entry) error {
	if len(s.members) == 0 {
		return nil
	}
	marker := markerOf(record.Name, record.Owner.PID)
	if err := s.home.Dir.Create(marker, nil); errors.Is(err, fs.ErrExist) {
		// It is a crash's or another sidecar's, and may stand for more than we move.
		if _, err := s.home.recoverMarker(marker, record.Name); !errors.Is(err, ErrAbsent) {
			return reworded{ErrBusy, "an earlier removal of its companions is unfinished: " + err.Error()}
		}
		return ErrChanged
	} else if err != nil {
		return err
	}
	s.marker = marker
	for i := range s.members {
		c := &s.members[i]
		err := c.in.writeNameFile(c.aside)
		if err == nil {
			err = c.in.Dir.Rename(c.aside.Name, c.aside.File())
		}
		c.moved = err == nil
		if c.moved {
			err = c.verifyAside()
		} else {
			c.in.deleteNameFile(c.aside)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return ErrChanged
		case err != nil && (c.moved || c.in == s.home): // elsewhere, one that cannot move keeps only itself
			return err
		}
	}
	return nil
}

func (c *companion) verifyAside() error {
	switch {
	case !c.in.isAt(c.aside.File(), c.aside):
		return ErrChanged
	case c.opened.Sharing == dirfd.Reserved && c.opened.Awaited():
		return ErrLocked
	}
	return nil
}

// finish takes the result of the record's Capture. After a success the companions
// stay aside until the tombstone is deleted, and otherwise they go back.
func (s *companionSet) finish(failure error) *movedCompanions {
	if s.marker == "" {
		return nil
	}
	moved, settled := &movedCompanions{marker: s.marker}, true
	for _, c := range s.members {
		switch {
		case !c.moved:
		case failure == nil:
			moved.asides = append(moved.asides, movedCompanion{c.in.Path, c.in == s.home, c.aside})
		// A successor that has found a name free must not meet the dead entry there again.
		case (c.info.Socket || errors.Is(failure, ErrChanged)) && c.verifyAside() == nil:
			settled = c.in.deleteAside(c.aside) == nil && settled
		default:
			settled = c.in.putBack(c.aside, nil) == nil && settled
		}
	}
	if failure == nil {
		return moved
	}
	if settled {
		_ = s.home.Dir.Unlink(s.marker)
	}
	return nil
}
