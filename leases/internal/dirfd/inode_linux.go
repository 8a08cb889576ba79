package dirfd

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// InUpperLayer reports whether a path with no links lies in the upper folder of an overlay. A
// socket that is bound through the overlay looks unbound from there.
func InUpperLayer(path string) bool {
	overlays, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("overlay"))
	return slices.ContainsFunc(overlays, func(m *mountinfo.Info) bool {
		_, upper, found := strings.Cut(m.VFSOptions, "upperdir=")
		upper, _, _ = strings.Cut(upper, ",")
		return found && strings.HasPrefix(path+"/", filepath.Clean(upper)+"/")
	})
}

// withoutAccess opens a file only to refer to it.
const withoutAccess = unix.O_PATH
