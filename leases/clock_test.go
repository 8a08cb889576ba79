package leases

import (
	"math"
	"testing"
	"time"
)

func TestMargin(t *testing.T) {
	const narrow, unbounded = 2 * time.Second, time.Duration(math.MaxInt64)
	exact := func(d time.Duration) Clock { return Clock{Drift: d, DriftKnown: true} }
	atLeast := func(d time.Duration) Clock { return Clock{Drift: d, DriftKnown: true, DriftIsMinimum: true} }
	steadySince := func(since time.Time) Clock {
		c := atLeast(0)
		c.Steady = since
		return c
	}
	for name, c := range map[string]struct {
		clock Clock
		want  time.Duration
	}{
		"fresh namespace":                  {exact(-20 * time.Millisecond), narrow},
		"namespace, stepped forward":       {exact(time.Hour), time.Hour + time.Minute},
		"booted, never stepped":            {atLeast(-4 * time.Second), time.Minute},
		"booted, stepped by its start-up":  {atLeast(0), time.Minute},
		"booted, stepped a little further": {atLeast(time.Second), time.Minute + time.Second},
		"booted, /proc mounted again":      {atLeast(-2 * time.Minute), unbounded},
		"written since the last step":      {steadySince(noon.Add(-time.Second)), narrow},
		"written before the last step":     {steadySince(noon.Add(time.Second)), time.Minute},
		"hidepid":                          {Clock{}, unbounded},
	} {
		f := Facts{Site: Site{OS: "linux"}, Clock: c.clock}
		if got := f.Margin(noon); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
