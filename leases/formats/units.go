package formats

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/leasereap/leasereap/leases"
)

// startUnits parse a fingerprint. What is not surely exact gives none, which
// can only keep a record longer.
var startUnits = map[string]func(string) leases.Fingerprint{
	"linux-ticks":      linuxTicks,
	"darwin-seconds":   darwinSeconds,
	"windows-filetime": filetime,
	"native":           native,
	"prefixed":         prefixed,
	"leasereap":        own,
}

func fingerprint(os, digits string, low, high uint64) leases.Fingerprint {
	if n, err := strconv.ParseUint(digits, 10, 64); err == nil && n >= low && n < high {
		return leases.Fingerprint{OS: os, Value: n}
	}
	return leases.Fingerprint{}
}

// linuxTicks refuses over 31 years of uptime: such a number is an epoch time in
// a finer unit than seconds.
// And 0 is what writers put when they could not read the start.
func linuxTicks(s string) leases.Fingerprint { return fingerprint("linux", s, 1, 1e11) }

// darwinSeconds reads "seconds.microseconds". The second part is a count, which
// some writers pad to six digits and some do not.
func darwinSeconds(s string) leases.Fingerprint {
	seconds, micro, _ := strings.Cut(s, ".")
	if seconds == "" || micro == "" || len(micro) > 6 {
		return leases.Fingerprint{}
	}
	return fingerprint("darwin", seconds+"000000"[len(micro):]+micro, 1e15, 1e16)
}

// filetime reads 100 ns ticks since 1601, or since the year 1 as .NET counts.
func filetime(s string) leases.Fingerprint {
	const year1601 = 504911232000000000
	f := fingerprint("windows", s, 1e17, year1601+2e17)
	if f.Value > year1601 {
		f.Value -= year1601
	}
	return f
}

// native tells the three apart by shape; their ranges do not meet.
func native(s string) leases.Fingerprint {
	for _, parse := range []func(string) leases.Fingerprint{linuxTicks, darwinSeconds} {
		if f := parse(s); f.OS != "" {
			return f
		}
	}
	return filetime(s)
}

// prefixed reads "proc:N" and "win:N". Text from ps moves with the zone and the
// locale, so "ps:…" gives none.
func prefixed(s string) leases.Fingerprint {
	switch prefix, rest, _ := strings.Cut(s, ":"); prefix {
	case "proc":
		return linuxTicks(rest)
	case "win":
		return filetime(rest)
	}
	return leases.Fingerprint{}
}

// own reads what leases.Fingerprint writes.
func own(s string) (f leases.Fingerprint) {
	_ = f.UnmarshalText([]byte(s)) // it leaves f zero
	return f
}

// timeUnits parse the time at which a record was written.
var timeUnits = map[string]func(string) (time.Time, error){
	"rfc3339":      func(s string) (time.Time, error) { return time.Parse(time.RFC3339Nano, s) },
	"datetime-utc": datetime,
	"epoch-s":      epoch(1e6),
	"epoch-ms":     epoch(1e3),
}

// datetime reads SQLite's CURRENT_TIMESTAMP as the end of the second it names.
func datetime(s string) (time.Time, error) {
	t, err := time.Parse(time.DateTime, s)
	if err != nil {
		return time.Time{}, err
	}
	return t.Add(time.Second), nil
}

func epoch(microseconds float64) func(string) (time.Time, error) {
	return func(s string) (time.Time, error) {
		n, err := strconv.ParseFloat(s, 64)
		// Outside 2001 to 2286, the number is in some other unit.
		n *= microseconds
		if err != nil || !(n >= 1e15 && n < 1e16) {
			return time.Time{}, errors.New("not a time in this unit")
		}
		return time.UnixMicro(int64(n)), nil
	}
}
