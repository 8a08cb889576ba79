package plain

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// These two are not parallel: their 150 processes would starve other tests.

func TestContendersKilledAtRandom(t *testing.T) { suite.WantOneHolderAtATime(t, rig.NewCLI(t)) }
