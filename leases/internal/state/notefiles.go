package state

import (
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// This file has the notes that are files in the state folder.

// A record that goes while no sidecar runs leaves its note there, until that is among the oldest.
const (
	maxFiles   = 10_000
	pruneEvery = 1000 // writes
)

var noteFiles = sync.OnceValue(func() Folder { return Find("notes") })

// fileName tells apart the same path in different containers by the folder's inode.
func (f Notes) fileName(record string) string {
	return NameFor(f.Path + "\x00" + strconv.FormatUint(f.Dir.Inode(), 10) + "\x00" + record)
}

// A burst of lookups, as at a start or in a sweep, is served from one listing for a short time.
// A note that another process writes meanwhile counts as if we had looked that much earlier.
const (
	burstSize   = 256
	listingLife = 200 * time.Millisecond
)

var burst struct {
	sync.Mutex
	lookups int
	names   map[string]bool // nil unless the folder has been listed
}

// mayHaveFile returns false if that listing has no note on the record.
func (f Notes) mayHaveFile(record string) bool {
	f.Dir.Inode() // the first call may hang, which must not happen under the lock
	burst.Lock()
	defer burst.Unlock()
	burst.lookups++
	switch burst.lookups {
	case 1:
		time.AfterFunc(listingLife, func() {
			burst.Lock()
			defer burst.Unlock()
			burst.lookups, burst.names = 0, nil
		})
	case burstSize:
		burst.names = noteFiles().Names()
	}
	return burst.names == nil || len(burst.names) > 0 && burst.names[f.fileName(record)]
}

var writes atomic.Int64

func writeFile(name string, data []byte) {
	if writes.Add(1)%pruneEvery == 1 {
		all := noteFiles().List()
		for _, old := range all[min(len(all), maxFiles-pruneEvery):] {
			noteFiles().Delete(old.Name)
		}
	}
	noteFiles().Write(name, data)
	burst.Lock()
	defer burst.Unlock()
	if burst.names != nil {
		burst.names[name] = true
	}
}
