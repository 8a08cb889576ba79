package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// The actions of events. They are spelled out here, apart from the product,
// so that a change to the contract fails a test.
const (
	Started   = "watch-started"
	Stopped   = "watch-stopped"
	Reclaimed = "lease-reclaimed"
	Stale     = "lease-stale"
	Unknown   = "lease-unknown"
	Failed    = "reclaim-failed"
	Degraded  = "backend-degraded"

	HookFailed   = "hook-failed"
	ReloadFailed = "reload-failed"
)

// Event is one line of leasereap's output.
type Event struct {
	Timestamp time.Time `json:"@timestamp"`
	Message   string
	Log       struct{ Level string }
	Event     struct {
		ID, Action, Outcome, Reason string
		Sequence                    int
	}
	File    struct{ Path string }
	Process struct {
		PID      int
		ExitCode *int `json:"exit_code"`
	}
	Error     struct{ Message string }
	Host      struct{ Name string }
	Service   struct{ Name, Version string }
	User      struct{ ID, Name string }
	Container struct{ ID string }
	Labels    map[string]string
	ECS       struct{ Version string }
	Lease     struct {
		Schema          int
		Source, Backend string
		Row, Cause      string
		KnownBy         string `json:"owner_known_by"`
		Recovered       bool
		Fields          map[string]string
		ExitSignal      *int `json:"exit_signal"`
	}

	line string
}

func (e Event) String() string { return e.line }

// parseEvent checks what must hold for every event. Each line that any test
// sees passes through it.
func parseEvent(line []byte) (Event, error) {
	e := Event{line: string(line)}
	err := json.Unmarshal(line, &e)
	switch {
	case err != nil:
	case len(line) > 4096 || !bytes.HasSuffix(line, []byte("\n")):
		err = errors.New("not a whole line of at most 4 KiB")
	case bytes.Contains(line, []byte(Secret)):
		err = errors.New("shows a token")
	default:
		err = validate(line)
	}
	if err != nil {
		return e, fmt.Errorf("bad event %q: %w", line, err)
	}
	return e, nil
}

// Events are events in the order of their writing.
type Events []Event

// ParseEvents checks and parses JSON lines, such as those of an event file.
func ParseEvents(t testing.TB, text string) Events {
	t.Helper()
	var events Events
	for line := range strings.Lines(text) {
		e, err := parseEvent([]byte(line))
		Must(t, err)
		events = append(events, e)
	}
	return events
}

// Matching keeps the events with this action and file. An empty string matches
// any.
func (es Events) Matching(action, path string) Events {
	return slices.DeleteFunc(slices.Clone(es), func(e Event) bool {
		return action != "" && e.Event.Action != action || path != "" && e.File.Path != path
	})
}

// Count is the number of matching events.
func (es Events) Count(action, path string) int { return len(es.Matching(action, path)) }

// About sums up the events on one file, each as "action reason".
func (es Events) About(path string) []string {
	var story []string
	for _, e := range es.Matching("", path) {
		story = append(story, e.Event.Action+" "+e.Event.Reason)
	}
	return story
}
