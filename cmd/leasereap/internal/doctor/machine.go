package doctor

import (
	"fmt"
	"time"

	"github.com/leasereap/leasereap/leases/wording"
	"github.com/leasereap/leasereap/watcher/process"
)

func describeDrift(c process.Clock) string {
	const affected = "; in an older record with no exact start, a reused pid "
	steps := wording.ClockSteps(c.Drift, c.DriftIsMinimum)
	switch {
	case c.Boot.IsZero():
		return "does not move process starts on this OS"
	case !c.DriftKnown:
		return "cannot be read, since pid 1 is hidden" + affected + "cannot be detected by its age"
	case c.Drift.Abs() <= time.Second && !c.DriftIsMinimum:
		return "none"
	case c.Drift < -time.Minute:
		return steps + affected + "cannot be detected by its age"
	default:
		return fmt.Sprintf("%s%sis detected only if it is %v younger", steps, affected, time.Minute+max(c.Drift.Round(time.Second), 0))
	}
}

func describeNamespace(m process.Machine) string {
	const inDoubt = " are judged only if leasereap saw their owners, or with --pid-space shared"
	switch {
	case m.Namespace == "":
		return "none on this system"
	case m.SystemContainer:
		return m.Namespace + ", a system container; records outside its root mount" + inDoubt
	case m.Contained:
		return m.Namespace + ", a container or sandbox; records on volumes" + inDoubt
	default:
		return m.Namespace + ", a whole system"
	}
}
