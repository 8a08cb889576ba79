// Package recognise tells from an entry's name, place and content whether it is a record, and
// in which format to read it. It serves both scan and a path that comes with no format.
package recognise

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/git"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
)

// Guess is a record, and a format that may be its own.
type Guess struct {
	Path string
	// Format is nil for a lease directory: prime-agent's, or our own.
	Format    *formats.Format
	Certainty lifecycle.Certainty
	// Place is the path of a source that would watch the record and its successors. It is ""
	// for a lock that names no owner.
	Place string
	// MadeUp is set if Format is none of the known ones, so that a config has to declare it.
	MadeUp bool
}

// Recogniser gives records of the same shape the same made-up format.
type Recogniser struct {
	known  []*formats.Format
	places map[*formats.Format][]string // their default paths
	madeUp map[string][]*formats.Format // by the pattern that they match
	taken  map[string]bool              // the names of formats
}

// New returns a Recogniser that knows these formats.
func New(known []*formats.Format) *Recogniser {
	r := &Recogniser{places: map[*formats.Format][]string{}, madeUp: map[string][]*formats.Format{}, taken: map[string]bool{}}
	for _, f := range known {
		r.taken[f.Name] = true
		if !slices.Contains(f.NotOn, runtime.GOOS) {
			r.known = append(r.known, f)
		}
	}
	return r
}

// Entry recognises what a listing has found at an absolute path.
func (r *Recogniser) Entry(path string, mode fs.FileMode) (Guess, bool) {
	if mode.Type() == fs.ModeSocket && !strings.HasPrefix(filepath.Base(path), ".leasereap-") {
		sockets, err := formats.Preset("socket")
		return Guess{Path: path, Format: sockets}, err == nil && !slices.Contains(sockets.NotOn, runtime.GOOS)
	}
	path, s, ok := recordAt(path, mode)
	if !ok {
		return Guess{}, false
	}
	if s.pid == 0 && !s.undecodable {
		return ownerless(path, s), true
	}
	g := r.formatFor(path, s)
	if g.MadeUp && mayHoldASecret(g.Format, filepath.Base(path), s) {
		return ownerless(path, s), true
	}
	return g, true
}

// Path is Entry for a path that a user has named. That may also be the file in which a lock
// directory has its owner.
func (r *Recogniser) Path(path string) (Guess, bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return Guess{}, false
	}
	if s, ok := shapeOf(filepath.Dir(path), fs.ModeDir); ok && s.record == filepath.Base(path) {
		return r.Entry(filepath.Dir(path), fs.ModeDir)
	}
	return r.Entry(path, info.Mode())
}

// Guesses lists the formats to try on a path, the likeliest first. Beside what Path finds, they
// are for what it cannot: rows, torn records, and names that only a format knows.
func (r *Recogniser) Guesses(path string) []Guess {
	var own, declared, general, others []Guess
	g, recognised := r.Path(path)
	isGeneral := recognised && (g.MadeUp || g.Place == "" && g.Format.Kind != formats.Socket || g.Format == r.pidfile())
	if isGeneral {
		general = []Guess{g}
	} else if recognised && g.Format.Kind != formats.Socket {
		own = []Guess{g}
	}
	presets := formats.Presets()
	for _, f := range r.known {
		next := Guess{Path: path, Format: f, Place: filepath.Dir(path)}
		switch {
		case f.Kind == formats.GitLock: // Path has recognised it
		case f.Kind != "row" && !f.Matches(filepath.Base(path)) && f.Record != filepath.Base(path):
		case !slices.Contains(presets, f.Name), f.Kind == "row", f.Kind == formats.Socket, r.isOwnName(f, path):
			declared = append(declared, next)
		case f == r.pidfile() && isGeneral && g.Place == "": // an empty pid file is being written
			general = append([]Guess{next}, general...)
		case f == r.pidfile():
			general = append(general, next)
		case !isGeneral:
			next.Certainty = lifecycle.Doubtful
			others = append(others, next)
		}
	}
	return slices.Concat(own, declared, general, others)
}

// Careful returns the format in which to remove the record. Any other file in a directory that
// we only guess at may be somebody's data, and its program may lock it with flock.
func (g Guess) Careful() *formats.Format {
	if g.Format == nil || g.Format.Kind != "directory" || !g.MadeUp && g.Place != "" {
		return g.Format
	}
	f := *g.Format
	f.Contents, f.Guard = lockFiles, &formats.Guard{Kind: "flock", Name: "{name}"}
	return &f
}

// AnyFile takes a file that is no record for a lock with no owner, to find who has it locked.
func AnyFile(path string) Guess {
	g := ownerless(path, shape{kind: "file"})
	g.Certainty = lifecycle.Doubtful
	return g
}

// TextOfLock returns the text of a small file that is named as a lock, or else "".
func TextOfLock(path string) string {
	if hintOf(filepath.Base(path)) < lockWordHint {
		return ""
	}
	content, _ := dirfd.ReadSmall(path, maxRecordSize)
	return strings.Trim(string(formats.ToUTF8(content)), "\x00\x1a \t\r\n")
}

func ownerless(path string, s shape) Guess {
	f := formats.Ownerless(s.kind, quoteGlob(filepath.Base(path)), s.pidAt)
	f.Record = s.record
	if locks, err := formats.Preset("git-locks"); err == nil && s.kind == "file" && git.IsLock(path) {
		f = &formats.Format{Name: "git", Kind: locks.Kind, Match: f.Match, Companions: locks.Companions}
	}
	return Guess{Path: path, Format: f}
}

// mayHoldASecret reports whether a line's unlabelled text, guessed to be a host, is not
// our name. As a host it would be printed; ignored, it would hide another machine's owner.
func mayHoldASecret(f *formats.Format, name string, s shape) bool {
	if s.hostAt == nil || s.hostAt.Line == 0 {
		return false
	}
	r, _ := f.Decode(name, s.content)
	here, _ := os.Hostname()
	return !strings.EqualFold(r.Owner.Host, here)
}
