package root

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestExplainAdvisesNoKillOfAHoldInAContainer(t *testing.T) {
	t.Parallel()
	cli, _, path := suite.NewLeasePath(t)
	for _, inner := range []int{0, 5000} {
		inside := suite.Contained(t)
		inside.Sandbox.InnerPID = inner
		job := inside.Start(suite.Holding(path, "say=up", "stay")...)
		job.Line()
		suite.WantAdvice(t, cli, path, "wait", "locked", "owner-runs")
		job.End().Exits(0)
	}
}
