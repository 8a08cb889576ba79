// Package events defines what leasereap reports, and where that is written.
//
// An event follows the Elastic Common Schema, plus a "lease" object. What is not
// known is left out. docs/reference/events.md describes every field.
package events

import "time"

// Action is what an event reports.
type Action string

// The actions.
const (
	WatchStarted    Action = "watch-started"
	WatchStopped    Action = "watch-stopped"
	LeaseReclaimed  Action = "lease-reclaimed"
	LeaseStale      Action = "lease-stale"
	LeaseUnknown    Action = "lease-unknown"
	ReclaimFailed   Action = "reclaim-failed"
	BackendDegraded Action = "backend-degraded"
	HookFailed      Action = "hook-failed"
	ReloadFailed    Action = "reload-failed"
)

// Event is one change of state.
type Event struct {
	Time    time.Time `json:"@timestamp"`
	Message string    `json:"message"`
	Log     Log       `json:"log"`
	Event   Meta      `json:"event"`
	Error   Error     `json:"error,omitzero"`
	File    File      `json:"file,omitzero"`
	Process Process   `json:"process,omitzero"`
	Host    Host      `json:"host,omitzero"`
	Service Service   `json:"service"`
	Lease   Lease     `json:"lease"`

	User      User      `json:"user,omitzero"`
	Container Container `json:"container,omitzero"`
	Labels    Labels    `json:"labels,omitempty"`
	ECS       ECS       `json:"ecs,omitzero"`
}

// ECS names the version of the Elastic Common Schema that the event follows.
type ECS struct {
	Version string `json:"version"`
}

// Log holds the level: "info", "warn" or "error".
type Log struct {
	Level string `json:"level"`
}

// Meta is the ECS "event" object.
type Meta struct {
	// ID is the same each time that one reclaim is reported.
	ID string `json:"id"`
	// Sequence counts one run's events from 1.
	Sequence uint64 `json:"sequence"`
	Action   Action `json:"action"`
	Outcome  string `json:"outcome"`
	Reason   string `json:"reason,omitempty"`
}

// Error is the cause of a failure.
type Error struct {
	Message string `json:"message"`
}

// File is the record, its database, or the folder that an event is about.
type File struct {
	Path string `json:"path"`
}

// Process is the owner.
type Process struct {
	PID      int  `json:"pid"`
	ExitCode *int `json:"exit_code,omitempty"`
}

// User is the owner's user.
type User struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
}

// Container is the owner's container.
type Container struct {
	ID string `json:"id"`
}

// Host is the machine that leasereap runs on.
type Host struct {
	Name string `json:"name,omitempty"`
	Boot Boot   `json:"boot,omitzero"`
}

// Boot identifies one boot of the host.
type Boot struct {
	ID string `json:"id"`
}

// Service is leasereap itself.
type Service struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
}

// Lease holds what ECS has no field for.
type Lease struct {
	// Schema is the version of this layout, 1.
	Schema  int    `json:"schema"`
	Source  string `json:"source,omitempty"`
	Backend string `json:"backend,omitempty"`
	// KnownBy says how the owner was known: "record", "open-lock", "index-lock" or "bound-socket".
	KnownBy string `json:"owner_known_by,omitempty"`
	// Row is the key of a record in a database.
	Row string `json:"row,omitempty"`
	// Latency is the microseconds from detecting the exit to freeing the name.
	Latency int64 `json:"latency_us,omitempty"`
	// Signal is the number of the signal that ended the owner.
	Signal int `json:"exit_signal,omitempty"`
	// Recovered marks an event that was written from a tombstone.
	Recovered bool `json:"recovered,omitempty"`
	// Cause is the id of the event that a failed hook was run for.
	Cause string `json:"cause,omitempty"`
	// Fields are the values from the record that its format allows in events.
	Fields map[string]string `json:"fields,omitempty"`
}

// Sink is where events go. Write is called by one goroutine at a time. It may
// block, which delays no reclaim, and is called again if it fails.
type Sink interface {
	Write(Event) error
}

// SinkFunc makes a function a Sink.
type SinkFunc func(Event) error

// Write calls f.
func (f SinkFunc) Write(e Event) error { return f(e) }
