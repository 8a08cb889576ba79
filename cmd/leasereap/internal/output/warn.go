// Package output writes what people read: diagnostics, tables, explanations, and
// events and progress on a terminal. It escapes all text that came from a record.
package output

import (
	"fmt"
	"os"
	"strings"

	"github.com/leasereap/leasereap/leases/events"
)

// Warn writes a diagnostic. Errors may quote names that other programs chose.
func Warn(err error) { Say(err.Error()) }

// Say is Warn for a message that is no error.
func Say(message string) {
	prefix := "leasereap:"
	if isJournal(os.Stderr) {
		prefix = priorityPrefixes["warn"] + prefix
	}
	for line := range strings.Lines(message) {
		line = strings.TrimSpace(line)
		if line != "" {
			fmt.Fprintln(os.Stderr, prefix, events.Escape(line))
		}
	}
}
