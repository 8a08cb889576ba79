// Package suite has the fixtures and assertions that the folders of black-box tests share.
// Package rig, below it, starts the processes.
package suite

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// Main runs the tests, or the helper that this process was started as.
func Main(m *testing.M) {
	runIfHelper()
	rig.Main(m)
}
