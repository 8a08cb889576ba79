package wording

import (
	"fmt"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
)

// Sources is how the sources of a plain `leasereap watch` stand to a record.
type Sources struct {
	// Guess is nil if they cover it, and then the rest is unset.
	Guess *Guess
	// FormatGiven is set for FORMAT=PATH, which does not ask them.
	FormatGiven bool
	// Configured is their reading if they could not understand it, and Failure their error.
	Configured *lifecycle.Case
	Failure    error
}

// Guess is the source that a record was read with, in place of the configured ones.
type Guess struct {
	// Format is nil for lease directories, and Place is "" if no source could serve the record.
	Format *formats.Format
	Place  string
	MadeUp bool
}

// WatchWould says which watch command would do what with a record, or "" if none could serve it.
func WatchWould(c lifecycle.Case, sources Sources) string {
	g, plain := sources.Guess, "'leasereap watch' would leave it, as no source covers it"
	switch other := sources.Configured; {
	case g == nil:
		return "'leasereap watch' would " + watcherWould(c)
	case g.Place == "", c.Certainty == lifecycle.Doubtful:
		return ""
	case sources.FormatGiven:
		plain = ""
	case other != nil:
		plain = fmt.Sprintf("'leasereap watch' uses the source %s, which cannot read it (%s), and would %s", other.Source, other.Problem, watcherWould(*other))
	case sources.Failure != nil:
		plain = fmt.Sprintf("'leasereap watch' would leave it, as its source cannot be read (%v)", sources.Failure)
	}
	switch {
	case g.MadeUp || c.Certainty == lifecycle.MayHoldData:
		return join("; ", plain, "'"+Command([]string{"leasereap", "scan", c.Path})+"' prints the config for one")
	case g.Format == nil:
		return join("; ", plain, fmt.Sprintf("'leasereap watch %s' would %s", g.Place, watcherWould(c)))
	case g.Format.Name == formats.NamedInConfigOnly:
		return join("; ", plain, fmt.Sprintf("a [[source]] for %s in the config would %s", g.Place, watcherWould(c)))
	default:
		return join("; ", plain, fmt.Sprintf("'leasereap watch %s=%s' would %s", g.Format.Name, g.Place, watcherWould(c)))
	}
}

// watcherWould completes "a watcher would ...".
func watcherWould(c lifecycle.Case) string {
	p, e, policy := c.Watcher, c.Entry, c.Policy
	dead := p.Verdict.State == leases.Dead
	switch {
	case p.State == lifecycle.Watching:
		return "leave it, and judge it again the moment that the process exits"
	case p.State == lifecycle.Removing:
		return "leave it, and try again until nobody uses its file"
	case p.State == lifecycle.Captured && !dead:
		return "reclaim it as expired from " + e.Written.Add(policy.ExpireAfter).Format(time.RFC3339)
	case p.State == lifecycle.Captured && !p.At.IsZero() && policy.Grace > 0:
		return fmt.Sprintf("reclaim it after a grace of %v", policy.Grace)
	case p.State == lifecycle.Captured:
		return "reclaim it"
	case dead:
		return "report it and leave it, " + kept(p.Keep, e)
	case p.Running != 0:
		return fmt.Sprint("leave it, as it names the running process ", p.Running)
	case p.Keep.Stays():
		return "leave it, " + kept(p.Keep, e)
	case e.Unread:
		return "leave it"
	default:
		return "leave it; expire_unknown_after would have it reclaimed by its age"
	}
}
