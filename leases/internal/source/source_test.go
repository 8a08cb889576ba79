package source

import (
	"path/filepath"
	"testing"

	"github.com/leasereap/leasereap/leases/formats"
)

// A wrong "no" hides a record from check. A needless "yes" has it list a glob's every folder.
func TestMayHave(t *testing.T) {
	for _, c := range []struct {
		preset, source, record string
		want                   bool
	}{
		{"copilot", "sessions/*", "inuse.7.lock", true},
		{"copilot", "sessions/*", "app.pid", false},
		{"pidfile", "run", "app.pid", true},
		{"pidfile", "run/*.lock", "app.lock", true},
		{"pidfile", "run/master", "master", true},
		{"pidfile", "run/master", "other", false},
		{"prime-agent", "leases", "a.lock/owner.json", true},
	} {
		format, err := formats.Preset(c.preset)
		if err != nil {
			t.Fatal(err)
		}
		s := Spec{Path: filepath.FromSlash(c.source), Format: format}
		if got := s.MayHave(filepath.Join("anywhere", c.record)); got != c.want {
			t.Errorf("%s=%s may have %s: got %v, want %v", c.preset, c.source, c.record, got, c.want)
		}
	}
}
