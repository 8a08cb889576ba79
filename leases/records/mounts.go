package records

import (
	"os"
	"strings"
)

// mountPoints lists Linux's mounts, and none elsewhere. A device number does not show
// a bind mount, and asking for it would hang on a dead network mount.
func mountPoints() map[string]bool {
	table, _ := os.ReadFile("/proc/self/mountinfo")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	points := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, " "); len(fields) > 4 {
			points[unescape.Replace(fields[4])] = true
		}
	}
	return points
}
