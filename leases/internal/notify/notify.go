// Package notify tells when a folder changes. An event is only a reason to look.
//
// Linux has inotify. macOS and Windows have fsnotify, for the folders where that is cheap and
// disturbs nobody. Where Watch fails, the caller polls.
package notify

// Interest is what a watch wants to hear of.
type Interest uint8

// Each interest includes those before it.
const (
	Itself   Interest = iota // the folder is renamed, deleted or unmounted
	Names                    // an entry comes or goes
	Contents                 // an entry is written to
	// Inside is Contents for a directory that its program must be free to delete.
	Inside
)

// Event is a change to an entry. With no Name, anything may have changed, and the
// watch may have ended.
type Event struct {
	Name          string
	Gone, Written bool
}

// Handler is called on a goroutine of the notifier's, so it must not block.
type Handler func(Event)
