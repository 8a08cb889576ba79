package store

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

const (
	crashSign = "its program reads it to learn of a crash"
	onlyALock = "it exists to be locked, and unlinking it would let two holders in"
)

// refused are the names of files, and of folders with all that is below them,
// that a dead pid does not make stale. No format or option overrides this.
var refused = map[string]string{
	"postmaster.pid":         "PostgreSQL's backends may still hold the shared memory",
	"mongod.lock":            crashSign,
	"gateway_state.json":     crashSign,
	"gateway.lifecycle.json": crashSign,
	"gateway.lock":           onlyALock,
	".dolt":                  onlyALock,
	"entire-session-locks":   onlyALock,
	"entire-sessions":        "it tracks work that is not saved yet",
	"daemon-workers":         "prime-agent recovers from crashes by it",
	"index.lock":             "git's locks name no owner",
}

// RefusedPath says why nothing at path may be removed, or "".
func RefusedPath(path string) string {
	path = strings.ToLower(filepath.ToSlash(path))
	for name := range strings.SplitSeq(path, "/") {
		if why := refused[name]; why != "" {
			return why
		}
	}
	if strings.Contains(path, "/.git/") && strings.HasSuffix(path, ".lock") {
		return refused["index.lock"]
	}
	return ""
}

// RefusedInside says why a directory may not be removed for what it holds, or "".
func (f *Folder) RefusedInside(e *Entry) string {
	// What is published whole holds nothing else, so the fast path need not look.
	if e.Format.Kind != "directory" || e.Format.Atomic && !f.AnyContents {
		return ""
	}
	return refusedBelow(f.Dir, "/"+e.Name, 0)
}

func refusedBelow(parent *dirfd.Dir, at string, depth int) string {
	dir, err := parent.Sub(path.Base(at))
	if err != nil {
		return "" // no directory, or one that Bury cannot enter either
	}
	defer dir.Close()
	for name, err := range dir.Names() {
		if err != nil {
			return "it cannot be listed: " + err.Error()
		}
		if why := RefusedPath(at + "/" + name); why != "" {
			return "it holds " + name + ", and " + why
		}
		if depth < maxDepth {
			if why := refusedBelow(dir, at+"/"+name, depth+1); why != "" {
				return why
			}
		}
	}
	return ""
}
