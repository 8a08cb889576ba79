package recognise

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/regex"
)

// formatFor prefers the format of the record's own program, then pidfile, and else makes one up.
func (r *Recogniser) formatFor(path string, s shape) Guess {
	name, folder := filepath.Base(path), quoteFolder(filepath.Dir(path))
	pattern := namePattern(name, s.pid)
	if f, sign, oneFile := r.ownFormat(path, s); f != nil {
		g := Guess{Path: path, Format: f, Place: folder}
		if oneFile {
			g.Place = filepath.Join(folder, quoteGlob(name))
		}
		if sign == startSign && s.hasData {
			g.Certainty = lifecycle.MayHoldData
		}
		return g
	}
	g := Guess{Path: path, Format: r.pidfile(), Place: filepath.Join(folder, pattern)}
	// pidfile takes a pattern for files only if it has a fixed extension.
	namesFiles := pattern == name || filepath.Ext(pattern) != "" && !strings.ContainsAny(filepath.Ext(pattern), "*?[]")
	switch {
	case s.undecodable && g.Format != nil:
	case g.Format == nil || !s.suitsPidfile || !namesFiles || !reads(g.Format, name, s):
		g.Format, g.Place, g.MadeUp, g.Certainty = r.makeUp(pattern, s), folder, true, lifecycle.Guessed
	case !s.isJSON && !namesPID(name):
		g.Certainty = lifecycle.OnlyANumber
	}
	if s.hasData || hintOf(name) < leftoverHint {
		g.Certainty = lifecycle.MayHoldData
	}
	return g
}

func (r *Recogniser) pidfile() *formats.Format {
	if i := slices.IndexFunc(r.known, func(f *formats.Format) bool { return f.Name == "pidfile" }); i >= 0 {
		return r.known[i]
	}
	return nil
}

func reads(f *formats.Format, name string, s shape) bool {
	if f.Kind != s.kind || f.Record != s.record {
		return false
	}
	r, ok := f.Decode(name, s.content)
	return ok && r.Problem == "" && r.Owner.PID == s.pid
}

func (r *Recogniser) makeUp(pattern string, s shape) *formats.Format {
	f := &formats.Format{Kind: s.kind, Match: []string{pattern}, Record: s.record, PID: s.pidAt, Host: s.hostAt}
	for _, name := range s.others {
		f.Contents = append(f.Contents, quoteGlob(name))
	}
	for _, same := range r.madeUp[pattern] {
		f.Name = same.Name
		if reflect.DeepEqual(f, same) {
			return same
		}
	}
	letters := strings.FieldsFunc(strings.ToLower(regex.Must(wildcards).ReplaceAllString(pattern, ".")), func(r rune) bool { return r < 'a' || r > 'z' })
	stem := cmp.Or(strings.Join(letters, "-"), s.kind)
	stem = "guess-" + stem[:min(len(stem), 32)]
	f.Name = stem
	for n := 2; r.taken[f.Name]; n++ {
		f.Name = fmt.Sprint(stem, "-", n)
	}
	r.madeUp[pattern], r.taken[f.Name] = append(r.madeUp[pattern], f), true
	return f
}

// quoteFolder makes a source's path that leads to the folder.
func quoteFolder(folder string) string {
	volume := filepath.VolumeName(folder)
	names := strings.Split(folder[len(volume):], string(filepath.Separator))
	for i, name := range names {
		names[i] = quoteGlob(name)
	}
	return volume + strings.Join(names, string(filepath.Separator))
}
