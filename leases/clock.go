package leases

import (
	"math"
	"time"
)

// Clock is what is known about steps of the wall clock.
type Clock struct {
	// Drift is how far it was stepped since /proc was mounted.
	Drift      time.Duration
	DriftKnown bool
	// DriftIsMinimum means that Drift reads low by the system's start-up time,
	// so that even a Drift of zero may hide a step forward.
	DriftIsMinimum bool
	// Steady is a time since which we have seen no step, or zero.
	Steady time.Time
}

// Margin is how much younger than its record a live owner could look. Linux
// derives starts from the time of boot, which every step of the clock moves.
func (f *Facts) Margin(written time.Time) time.Duration {
	switch c := f.Clock; {
	case f.Kernel() != "linux",
		c.DriftKnown && !c.DriftIsMinimum && c.Drift.Abs() <= time.Second,
		!c.Steady.IsZero() && written.After(c.Steady):
		return 2 * time.Second
	case !c.DriftKnown || c.Drift < -time.Minute:
		return math.MaxInt64
	default: // the minute covers the start-up time
		return time.Minute + max(c.Drift, 0)
	}
}
