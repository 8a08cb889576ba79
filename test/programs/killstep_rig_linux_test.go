//go:build rig

package programs

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestProgramKilledAtEachSystemCallOnTheFolder(t *testing.T) {
	t.Parallel()
	suite.KillAtEachStep(t, true)
}
