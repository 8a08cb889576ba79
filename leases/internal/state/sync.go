package state

import (
	"sync"
	"sync/atomic"
	"time"
)

// syncDelay spares the disk the notes of owners that do not last.
const syncDelay = time.Second

var unsynced struct {
	sync.Mutex
	names []string
	timer *time.Timer // nil unless a sync is due
}

var (
	syncing = make(chan struct{}, 1) // full while syncDue runs
	stops   atomic.Int64             // calls of StopSyncing so far
)

// syncSoon syncs a note, so that it outlasts a power cut which empties its record.
func syncSoon(name string) {
	unsynced.Lock()
	defer unsynced.Unlock()
	unsynced.names = append(unsynced.names, name)
	if unsynced.timer == nil {
		unsynced.timer = time.AfterFunc(syncDelay, syncDue)
	}
}

func takeUnsynced() (names []string) {
	unsynced.Lock()
	defer unsynced.Unlock()
	if unsynced.timer != nil {
		unsynced.timer.Stop()
	}
	names, unsynced.names, unsynced.timer = unsynced.names, nil, nil
	return names
}

func syncDue() {
	syncing <- struct{}{}
	defer func() { <-syncing }()
	before := stops.Load()
	for _, name := range takeUnsynced() {
		if stops.Load() == before {
			noteFiles().Sync(name)
		}
	}
}

// StopSyncing leaves all of this process's unsynced notes for the kernel to write in its own
// time. It waits, up to the limit, for the one that is being synced.
func StopSyncing(limit time.Duration) {
	takeUnsynced()
	stops.Add(1)
	select {
	case syncing <- struct{}{}:
		<-syncing
	case <-time.After(limit):
	}
}
