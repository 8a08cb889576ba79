package state

import (
	"sync"
	"time"
)

// syncDelay spares the disk the notes of owners that do not last.
const syncDelay = time.Second

var (
	unsynced struct {
		sync.Mutex
		names []string
		timer *time.Timer // nil unless a sync is due
	}
	syncing sync.Mutex // held by syncDue
)

// syncSoon has a note outlast a power cut that empties its record.
func syncSoon(name string) {
	unsynced.Lock()
	defer unsynced.Unlock()
	unsynced.names = append(unsynced.names, name)
	if unsynced.timer == nil {
		unsynced.timer = time.AfterFunc(syncDelay, syncDue)
	}
}

func syncDue() {
	syncing.Lock()
	defer syncing.Unlock()
	unsynced.Lock()
	due := len(unsynced.names)
	unsynced.timer = nil
	unsynced.Unlock()
	for range due {
		name, ok := nextUnsynced()
		if !ok {
			return
		}
		noteFiles().Sync(name)
	}
}

func nextUnsynced() (name string, ok bool) {
	unsynced.Lock()
	defer unsynced.Unlock()
	if len(unsynced.names) == 0 {
		return "", false
	}
	name, unsynced.names = unsynced.names[0], unsynced.names[1:]
	return name, true
}

// StopSyncing leaves the notes that are not yet synced to the kernel, and returns once none is open.
func StopSyncing() {
	unsynced.Lock()
	if unsynced.timer != nil {
		unsynced.timer.Stop()
	}
	unsynced.names, unsynced.timer = nil, nil
	unsynced.Unlock()
	syncing.Lock()
	defer syncing.Unlock()
}
