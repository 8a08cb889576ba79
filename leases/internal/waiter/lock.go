package waiter

import (
	"sync"
	"time"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/store"
)

func replaced(folder *store.Folder, e store.Entry) bool {
	now, _ := folder.Read(e.Name)
	return now.Sum != e.Sum
}

// lockWaits has one blocked flock call for each lock file. The call cannot be cancelled,
// so a caller that gives up and waits again reuses it.
var lockWaits = struct {
	sync.Mutex
	byFile map[dirfd.ID]chan struct{}
}{byFile: map[dirfd.ID]chan struct{}{}}

// awaitUnlock returns a channel that is closed once the lease's lock is free.
func awaitUnlock(folder *store.Folder, e store.Entry) <-chan struct{} {
	file, err := folder.OpenLock(e)
	if err != nil || replaced(folder, e) { // the lock that we opened may belong to a newer lease
		if err == nil {
			file.Close()
		}
		free := make(chan struct{})
		close(free)
		return free
	}
	return Unlocked(file)
}

// Unlocked returns a channel that is closed once the file's lock is free. It closes the file.
func Unlocked(file dirfd.File) <-chan struct{} {
	free := make(chan struct{})
	lockWaits.Lock()
	defer lockWaits.Unlock()
	if running := lockWaits.byFile[file.ID]; running != nil {
		file.Close()
		return running
	}
	lockWaits.byFile[file.ID] = free
	go func() {
		if file.AwaitUnheld() != nil {
			time.Sleep(time.Second) // so that a lasting error does not cause a busy loop
		}
		lockWaits.Lock()
		delete(lockWaits.byFile, file.ID)
		lockWaits.Unlock()
		file.Close()
		close(free)
	}()
	return free
}
