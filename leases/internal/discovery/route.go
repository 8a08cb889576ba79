package discovery

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/notify"
	"github.com/leasereap/leasereap/leases/internal/source"
)

// route is the way that a path takes through folders and links, as the watches
// that tell when it takes another.
type route struct {
	steps []step
	// end is the path without links, or "" if it leads nowhere.
	end     string
	isFile  bool
	blocked bool // by an error other than a missing entry
}

type step struct {
	dir      string
	interest notify.Interest
	name     string
}

// maxLinks is Linux's own limit.
const maxLinks = 40

// trace follows path, which lies below base unless that is empty.
//
// An ancestor is watched only for its own renaming, so that a busy one such as /tmp
// does not wake us. A link, a missing entry and the last entry that exists are watched
// by name in their folders: a deleted folder says nothing while it is somebody's
// working directory.
func trace(base, path string) (r route) {
	dir, names := split(path)
	if base != "" {
		rest, _ := filepath.Rel(base, path)
		_, names = split(rest)
		dir = source.Resolve(base)
	}
	byName := func(dir, name string) {
		if s := (step{dir, notify.Names, name}); !slices.Contains(r.steps, s) {
			r.steps = append(r.steps, s)
		}
	}
	watchedAbove := dir
	last := func() {
		if parent := filepath.Dir(dir); dir != watchedAbove && parent != dir && (base == "" || parent != watchedAbove) {
			byName(parent, filepath.Base(dir))
		}
	}
	for links := 0; len(names) > 0; {
		name := names[0]
		names = names[1:]
		next := filepath.Join(dir, name)
		info, err := os.Lstat(next)
		var target string
		if err == nil && info.Mode().Type() == fs.ModeSymlink {
			target, err = os.Readlink(next)
		}
		switch {
		case err == nil && info.IsDir():
			dir = next
			r.steps = append(r.steps, step{dir, notify.Itself, ""})
		case err == nil && target != "" && links < maxLinks:
			links++
			byName(dir, name)
			root, more := split(target)
			names = append(more, names...)
			if filepath.IsAbs(target) {
				dir = root
			}
		default:
			byName(dir, name)
			last()
			r.blocked = err != nil && !source.Missing(err)
			if err == nil && len(names) == 0 {
				r.end, r.isFile = next, true
			}
			return r
		}
	}
	last()
	r.end = dir
	return r
}

func isRemote(path string) bool {
	dir, err := dirfd.Open(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	return dir.Remote()
}

func split(path string) (root string, names []string) {
	volume := filepath.VolumeName(path)
	return volume + string(filepath.Separator), strings.FieldsFunc(path[len(volume):], func(r rune) bool { return r == filepath.Separator })
}
