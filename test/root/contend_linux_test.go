package root

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestContendersKilledAtRandomInTwoNamespaces(t *testing.T) {
	suite.WantOneHolderAtATime(t, suite.Contained(t), suite.Contained(t))
}
