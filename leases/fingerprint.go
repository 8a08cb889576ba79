package leases

import (
	"fmt"
	"strconv"
	"strings"
)

// Fingerprint is the start of a process as its kernel keeps it, which no change
// of the wall clock moves. The zero Fingerprint is none.
type Fingerprint struct {
	// OS is "linux" for clock ticks since boot, "darwin" for microseconds since
	// 1970, or "windows" for a FILETIME.
	OS    string
	Value uint64
}

// String gives the form that is stored: "linux:918273".
func (f Fingerprint) String() string {
	if f.OS == "" {
		return ""
	}
	return f.OS + ":" + strconv.FormatUint(f.Value, 10)
}

// MarshalText implements [encoding.TextMarshaler].
func (f Fingerprint) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (f *Fingerprint) UnmarshalText(text []byte) error {
	os, digits, _ := strings.Cut(string(text), ":")
	value, err := strconv.ParseUint(digits, 10, 64)
	switch {
	case len(text) == 0:
		*f = Fingerprint{}
	case err == nil && (os == "linux" || os == "darwin" || os == "windows"):
		*f = Fingerprint{os, value}
	default:
		return fmt.Errorf("fingerprint %q: want linux:N, darwin:N or windows:N", text)
	}
	return nil
}
