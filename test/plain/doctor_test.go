package plain

import (
	"regexp"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/watcher"
)

func TestDoctor(t *testing.T) {
	t.Parallel()
	out := rig.NewCLI(t).Run("doctor").Exits(0).Stdout
	want := []string{`works, [\d.]+.?s \(median of \d\); auto takes it`, `poll +works`, `clock drift +\S`, `pid namespace +\S`, `descriptors +\S`}
	for _, name := range watcher.Backends() {
		want = append(want, name+` +(works, \d|does not work: \S)`)
	}
	for _, pattern := range want {
		if !regexp.MustCompile(pattern).MatchString(out) {
			t.Errorf("nothing matches %s in:\n%s", pattern, out)
		}
	}
}
