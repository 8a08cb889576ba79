package table

import (
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/vfs"

	"github.com/leasereap/leasereap/leases/internal/store"
)

// A transaction that has read, and then writes, fails at once if another connection has written
// in between or is writing. No busy timeout helps it. So our DELETE waits until nobody is reading.

// The locks that a reader holds. See https://sqlite.org/walformat.html and lockingv3.html.
const (
	// With a WAL, it shares one of these bytes of the -shm file.
	firstReadLock, readLocks = 123, 5
	// With a rollback journal, it shares these bytes of the main file.
	firstSharedByte, sharedBytes = 1<<30 + 2, 510
)

// gapWait is how long we try to catch a gap between two transactions.
const gapWait = 2 * time.Millisecond

var errBeingRead = fmt.Errorf("the database is locked by a transaction of its program: %w", store.ErrBusy)

// inGap calls try until it succeeds. It does not sleep, since a busy program's gaps are shorter than any sleep.
func inGap(try func() bool) error {
	for began := time.Now(); !try(); {
		if time.Since(began) > gapWait {
			return errBeingRead
		}
	}
	return nil
}

// alone runs write in a transaction during which nobody else is reading.
func (db *database) alone(files databaseFiles, write func() error) (err error) {
	suffix, begin := "", db.beginWithJournal
	if db.hasWAL {
		suffix, begin = sharedSuffix, db.beginWithWAL
	}
	locks, err := files.open(suffix, os.O_RDWR)
	if err != nil {
		return err
	}
	defer locks.Close()
	unlock, err := begin(locks)
	defer unlock()
	if err == nil {
		err = write()
	}
	if err == nil {
		err = db.conn.Exec("COMMIT")
	}
	if !db.conn.GetAutocommit() {
		_ = db.conn.Exec("ROLLBACK") // if that fails, closing the connection does it
	}
	return err
}

func (db *database) beginWithJournal(main *os.File) (unlock func(), err error) {
	if err = inGap(func() bool { return !isLocked(main, firstSharedByte, sharedBytes) }); err == nil {
		err = db.conn.Exec("BEGIN EXCLUSIVE")
	}
	return func() {}, err
}

// beginWithWAL takes every read lock. A reader that then comes waits for one by itself, even
// with no busy timeout.
func (db *database) beginWithWAL(shared *os.File) (unlock func(), err error) {
	if err := inGap(func() bool { return tryLock(shared, firstReadLock, 1) }); err != nil {
		return func() {}, err
	}
	// The first lock stays ours. Our connection would otherwise take it, and give up its read
	// lock again as it commits.
	unlock = func() { dropLock(shared, firstReadLock, 1) }
	const first, others = firstReadLock + 1, readLocks - 1
	if err := inGap(func() bool { return tryLock(shared, first, others) }); err != nil {
		return unlock, err
	}
	// Our connection needs one of the others, so they are taken again through its own descriptor.
	dropLock(shared, first, others)
	own, ok := db.sharedFile()
	if !ok {
		return unlock, db.conn.Exec("BEGIN IMMEDIATE")
	}
	if err := db.conn.Exec("BEGIN; PRAGMA schema_version"); err != nil {
		return unlock, err
	}
	if !tryLock(own, first, others) {
		return unlock, errBeingRead
	}
	return func() {
		dropLock(own, first, others)
		dropLock(shared, firstReadLock, 1)
	}, nil
}

// descriptor is an open file.
type descriptor interface{ Fd() uintptr }

// sharedFile returns the connection's own -shm file, where a lock that it holds can be widened.
func (db *database) sharedFile() (descriptor, bool) {
	pointer, _ := db.conn.FileControl("main", sqlite3.FCNTL_FILE_POINTER)
	main, ok := pointer.(vfs.FileSharedMemory)
	if !ok || runtime.GOOS == "windows" {
		return nil, false
	}
	file, ok := main.SharedMemory().(descriptor)
	return file, ok
}
