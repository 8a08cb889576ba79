package plain

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestKillAtEachChangeToTheFolder(t *testing.T) {
	t.Parallel()
	suite.KillAtEachStep(t, false)
}
