//go:build rig

package release

import (
	"path/filepath"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// distFile returns the one file in dist that matches.
func distFile(t *testing.T, pattern string) string {
	t.Helper()
	found, err := filepath.Glob("../../dist/" + pattern)
	if err != nil || len(found) != 1 {
		t.Fatalf("want one dist/%s, got %q: run make test-package", pattern, found)
	}
	path, err := filepath.Abs(found[0])
	rig.Must(t, err)
	return path
}
