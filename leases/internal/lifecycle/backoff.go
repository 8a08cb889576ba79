package lifecycle

import "time"

const firstDelay = 250 * time.Microsecond

// Backoff doubles its delay at each try. The zero Backoff has had no try. It reads
// no clock and never sleeps.
type Backoff struct {
	began time.Time
	delay time.Duration
}

// Next counts a failed try, and returns the delay before the next: at most limit.
func (b *Backoff) Next(now time.Time, limit time.Duration) time.Duration {
	if b.delay == 0 {
		b.began = now
	}
	b.delay = min(max(2*b.delay, firstDelay), limit)
	return b.delay
}

// Waited is the time since the first failed try.
func (b *Backoff) Waited(now time.Time) time.Duration {
	if b.delay == 0 {
		return 0
	}
	return now.Sub(b.began)
}
