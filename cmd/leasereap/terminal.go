package main

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/leasereap/leasereap/leases/events"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// sinkFor writes JSON lines for programs, and short text for people.
func sinkFor(f *os.File) events.Sink {
	if !isTerminal(f) {
		return events.JSON(f)
	}
	return events.SinkFunc(func(e events.Event) error {
		line := e.Time.Format(time.TimeOnly) + " " + e.Message // a message is escaped already
		if e.Lease.Latency > 0 {
			line += fmt.Sprintf(" (%v)", time.Duration(e.Lease.Latency)*time.Microsecond)
		}
		_, err := fmt.Fprintln(f, line)
		return err
	})
}

// age gives the time since t in its two largest units.
func age(t time.Time) string {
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
