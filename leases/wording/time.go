package wording

import (
	"fmt"
	"time"
)

// Age gives the time since t in its two largest units.
func Age(t time.Time) string {
	switch s := int(max(time.Since(t), 0).Seconds()); {
	case t.IsZero():
		return "-"
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 48*3600:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}

func timeAndAge(t time.Time) string {
	if t.IsZero() {
		return "at an unknown time"
	}
	return t.Local().Format(time.RFC3339) + ", " + Age(t) + " ago"
}

// ClockSteps says what a drift shows about steps of the wall clock. A negative drift
// proves no step: it may be only the time that passed before /proc was mounted.
func ClockSteps(drift time.Duration, isMinimum bool) string {
	switch {
	case drift > time.Second && isMinimum:
		return fmt.Sprintf("stepped forward by at least %v", drift.Truncate(time.Second))
	case drift > time.Second:
		return fmt.Sprintf("stepped forward by %v", drift.Round(time.Second))
	case drift < -time.Minute:
		return "steps cannot be measured, since /proc was mounted late or the clock was set back"
	case drift < -time.Second || isMinimum:
		return "no forward step seen; a small step cannot be told from start-up time"
	default:
		return "not stepped"
	}
}
