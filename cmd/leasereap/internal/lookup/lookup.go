// Package lookup finds the record that a PATH argument means, and the format to read it in.
// Every command that takes a record finds it here, so they all understand the same paths.
package lookup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/reaper"
)

// Lookup is a PATH argument, with what may know its format.
type Lookup struct {
	// Path is absolute. That of a row is DATABASE#KEY.
	Path string
	// Format is set for FORMAT=PATH, and then nothing else is tried.
	Format *formats.Format
	// Configured are the sources of a plain `leasereap watch`.
	Configured []reaper.Source
	// Known lists the formats to guess among.
	Known          func() []*formats.Format
	SharedPIDSpace bool
}

// Match is a record that a Lookup found.
type Match struct {
	Report reaper.Report
	// Sources are those that gave Report.
	Sources []reaper.Source
	Basis   Basis
	// Next says which watch command would do what. It is "" if none could serve the record.
	Next string
}

// Basis is why a record was read in its format.
type Basis int

// The bases.
const (
	Identified   Basis = iota // a source, the user, or its name, place or content says so
	MadeUp                    // it looks like a record, of no known format
	MayBeNoPID                // it is named as a lock and holds a number, which may be a version or a count
	MaybeData                 // it has a pid in it, but its name does not say that it is a record
	Ownerless                 // it looks like a lock, and names no owner
	Unidentified              // some format can read it, but it may be no record at all
)

// Find judges the record. It takes the first reading without a Problem, or else the
// first that found the record. The error is fs.ErrNotExist if none did.
//
// The reaper merges the policies of all the sources that it is given. That is right
// for the configured ones, which run together, but each guess must be tried alone.
func (l Lookup) Find() (Match, error) {
	var first *Match
	var failure error
	plainWatch := "'leasereap watch' would leave it, as no source covers it; "
	if l.Format != nil {
		plainWatch = ""
	}
	if len(l.Configured) > 0 {
		report, err := reaper.InspectPath(l.Path, l.Configured)
		if err == nil {
			first = &Match{report, l.Configured, Identified, "'leasereap watch' would " + report.Next}
			if report.Record.Problem == "" {
				return *first, nil
			}
			plainWatch = fmt.Sprintf("'leasereap watch' uses the source %s, which cannot read it (%s), and would %s; ", report.Source, report.Record.Problem, report.Next)
		} else if !errors.Is(err, fs.ErrNotExist) {
			failure, plainWatch = err, fmt.Sprintf("'leasereap watch' would leave it, as its source cannot be read (%v); ", err)
		}
	}
	for g := range l.guesses() {
		g.SharedPIDSpace = l.SharedPIDSpace
		sources := []reaper.Source{g.Source}
		report, err := reaper.InspectPath(l.Path, sources)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			failure = cmp.Or(failure, err)
		}
		readable := report.Record.Problem == ""
		if err != nil || g.onlyIfAlive && report.Verdict.State != leases.Alive || g.onlyIfReadable && !readable {
			continue
		}
		match := Match{report, sources, g.basis, ""}
		if next := g.next(report); next != "" {
			match.Next = plainWatch + next
		}
		if readable {
			return match, nil
		}
		first = cmp.Or(first, &match)
	}
	if first == nil {
		return Match{}, cmp.Or(failure, l.noRecord())
	}
	return *first, nil
}

// Source returns a source for the record alone, if Path is one that needs no FORMAT=.
// A directory counts only if it names an owner: an empty one may be a folder of leases.
func (l Lookup) Source() (reaper.Source, bool) {
	info, err := os.Lstat(l.Path)
	if err != nil && filepath.Ext(l.Path) == ".pid" { // its daemon may start later
		pidfile, err := formats.Preset("pidfile")
		return reaper.Source{Format: pidfile, Path: l.Path}, err == nil
	} else if err != nil || info.IsDir() && !mayNameAnOwner(l.Path) {
		return reaper.Source{}, false
	}
	match, err := l.Find()
	if err != nil || info.IsDir() && match.Report.Record.Problem != "" {
		return reaper.Source{}, false
	}
	s := match.Sources[0]
	if s.Path, s.OneRecord = match.Report.Path, true; match.Basis != Identified {
		s.Action = "report"
	}
	return s, true
}

// NoRecordError is an fs.ErrNotExist.
type NoRecordError struct {
	Path string
	// Missing is set if nothing has that path, and Folder if a folder has.
	Missing, Folder bool
}

func (l Lookup) noRecord() error {
	info, err := os.Lstat(l.Path)
	if err != nil && errors.Is(err, fs.ErrPermission) {
		return err
	}
	return NoRecordError{l.Path, err != nil, err == nil && info.IsDir()}
}

func (e NoRecordError) Error() string {
	switch {
	case e.Missing && strings.Contains(filepath.Base(e.Path), "#"):
		return e.Path + " is missing: there is no such file or row"
	case e.Missing:
		return e.Path + " is missing: there is no such file or folder"
	case e.Folder:
		return e.Path + " is a folder, and no record of a known format; 'leasereap scan' on it lists the records in it"
	default:
		return e.Path + " is no record of a known format"
	}
}

// Is makes it an fs.ErrNotExist.
func (NoRecordError) Is(target error) bool { return target == fs.ErrNotExist }
