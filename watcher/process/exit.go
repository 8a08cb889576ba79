package process

import (
	"errors"
	"time"
)

// ErrGone stands for a process that has exited already.
var ErrGone = errors.New("no such process is running")

// Backend is one mechanism for hearing of exits. It sends each Exit on the
// channel that it was made with. Its methods are safe for concurrent use, and
// never wait for that channel's reader.
type Backend interface {
	// Watch pins the process and then checks its identity. It returns ErrGone,
	// or another error if the mechanism cannot take this process, or nil, after
	// which one Exit will follow. Watching a watched process does nothing.
	Watch(Identity) error
	// Unwatch frees what Watch took, and is due after an Exit too. An Exit that
	// was already on its way may still arrive.
	Unwatch(Identity)
	// Close unwatches everything and waits for the back end's goroutines. It
	// may be called twice.
	Close() error
}

// Exit says that a watched process has ended.
type Exit struct {
	Identity
	// Backend names the mechanism that heard it.
	Backend string
	// At is when it was heard.
	At time.Time
	// Unsure marks a process that we lost sight of. It may be alive: look again.
	Unsure bool
	// Status, if not nil, tells how the process ended. It may cost system
	// calls, so it is left for after the urgent work, and before Unwatch.
	Status func() Status
}

// Status is how a process ended. The zero Status says that we do not know.
type Status struct {
	Known  bool
	Code   int // the exit code, if Signal is 0
	Signal int
}

// WaitStatus decodes the status word of wait(2).
func WaitStatus(word uint32) Status {
	if signal := int(word & 0x7f); signal != 0 {
		return Status{Known: true, Signal: signal}
	}
	return Status{Known: true, Code: int(word >> 8 & 0xff)}
}
