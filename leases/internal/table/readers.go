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

// In SQLite, a transaction that reads and then writes fails at once, despite any busy
// timeout, if another connection has written in between or is writing. Our DELETE waits
// until nobody is reading, so that it cannot make the program fail that way.

// The locks that a reader holds. See https://sqlite.org/walformat.html and lockingv3.html.
const (
	// With a WAL, a shared lock on one of these bytes of the -shm file.
	firstReadLock, readLocks = 123, 5
	// With a rollback journal, a shared lock on these bytes of the main file.
	firstSharedByte, sharedBytes = 1<<30 + 2, 510
)

// gapWait is how long we try to catch a gap between two transactions.
const gapWait = 2 * time.Millisecond

var errBeingRead = fmt.Errorf("the database is locked by a transaction of its program: %w", store.ErrBusy)

// inGap calls try until it succeeds, for at most gapWait. It does not sleep, since the
// gaps between a busy program's transactions are shorter than any sleep.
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

// beginWithWAL takes every read lock, and begins a transaction. SQLite makes a new
// reader wait for a read lock, even if that reader has no busy timeout.
func (db *database) beginWithWAL(shared *os.File) (unlock func(), err error) {
	if err := inGap(func() bool { return tryLock(shared, firstReadLock, 1) }); err != nil {
		return func() {}, err
	}
	// Keep the first lock on our separate descriptor. Our connection would otherwise use it
	// as its read lock, and give that up as it commits.
	unlock = func() { dropLock(shared, firstReadLock, 1) }
	const first, others = firstReadLock + 1, readLocks - 1
	if err := inGap(func() bool { return tryLock(shared, first, others) }); err != nil {
		return unlock, err
	}
	// Our connection needs one of the other locks to read. So drop them, and take them again
	// through the connection's own descriptor.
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

// sharedFile returns the connection's own descriptor of the -shm file. Locks taken
// through it do not conflict with the connection's read lock.
func (db *database) sharedFile() (descriptor, bool) {
	pointer, _ := db.conn.FileControl("main", sqlite3.FCNTL_FILE_POINTER)
	main, ok := pointer.(vfs.FileSharedMemory)
	if !ok || runtime.GOOS == "windows" {
		return nil, false
	}
	file, ok := main.SharedMemory().(descriptor)
	return file, ok
}
