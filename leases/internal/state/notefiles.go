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
	info, _ := f.Dir.Info()
	return NameFor(f.Path + "\x00" + strconv.FormatUint(info.ID.Inode, 10) + "\x00" + record)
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
}

// syncDelay spares the disk the notes of owners that do not last.
const syncDelay = time.Second

var unsynced struct {
	sync.Mutex
	names []string
}

// syncSoon has a note outlast a power cut that empties its record.
func syncSoon(name string) {
	unsynced.Lock()
	defer unsynced.Unlock()
	unsynced.names = append(unsynced.names, name)
	if len(unsynced.names) > 1 {
		return
	}
	time.AfterFunc(syncDelay, func() {
		unsynced.Lock()
		names := unsynced.names
		unsynced.names = nil
		unsynced.Unlock()
		noteFiles().Sync(names)
	})
}
