package table

// This file decides how a Table is connected to its database.
//
// A read goes through a dbSnapshot: it takes no lock and writes nothing, so the
// program cannot notice it. Only a DELETE opens an ordinary connection.

import (
	"errors"
	"fmt"
	"time"

	"github.com/leasereap/leasereap/leases/internal/store"
)

// A read or a checkpoint that conflicts with another connection is retried briefly: long
// enough to find a gap between transactions, but not to delay other work.
const (
	databaseAttempts = 3
	attemptInterval  = time.Millisecond
)

var (
	errBeingWritten = fmt.Errorf("the database is being written: %w", store.ErrBusy)
	errHotJournal   = fmt.Errorf("the database is locked, or its program crashed during a write: %w", store.ErrBusy)
)

// view runs op, which only reads, on a consistent state of the database that has
// every commit made before the call. It may run op more than once.
func (t *Table) view(op func(*database) error) (err error) {
	for attempt := 1; ; attempt++ {
		err = t.viewOnce(op)
		if attempt == databaseAttempts || !errors.Is(err, store.ErrBusy) {
			return explain(err, t.Format)
		}
		time.Sleep(attemptInterval)
	}
}

func (t *Table) viewOnce(op func(*database) error) error {
	files, err := t.currentFiles()
	if err != nil {
		return err
	}
	if t.reader == nil {
		t.reader, err = openSnapshot(&t.snapshot, t.Format)
		if err != nil {
			return err
		}
	}
	err = t.snapshot.run(files, func() error { return op(t.reader) })
	if err != nil && !errors.Is(err, store.ErrAbsent) {
		t.closeReader() // It may have cached a schema from an inconsistent snapshot.
	}
	return err
}

// update runs op under SQLite's locks.
func (t *Table) update(op func(*database) error) error {
	files, err := t.currentFiles()
	if err != nil {
		return err
	}
	if t.writer == nil {
		t.writer, err = openLocking(t.Path, t.Format)
		if err != nil {
			return explain(err, t.Format)
		}
	}
	if err = t.writer.tune(); err == nil {
		err = t.writer.alone(files, func() error { return op(t.writer) })
	}
	return explain(err, t.Format)
}

// currentFiles returns the database's files, and disconnects if the database was replaced.
func (t *Table) currentFiles() (databaseFiles, error) {
	files, err := t.files()
	if files.id != t.id {
		t.disconnect()
		t.id = files.id
	}
	return files, err
}

func (t *Table) disconnect() {
	t.closeReader()
	t.closeWriter()
	t.snapshot.wal.unfinished = false // Trust the -shm file for one pass at most.
}

func (t *Table) closeReader() {
	if t.reader != nil {
		t.reader.close(false)
		t.reader = nil
	}
}

// closeWriter closes the writing connection. If it is the last one, it checkpoints and
// deletes the WAL, which a program that exited while we were connected could not do.
func (t *Table) closeWriter() {
	if t.writer == nil {
		return
	}
	// If the database was replaced, the file with the WAL's name belongs to the new one.
	files, err := t.files()
	checkpoint := err == nil && files.id == t.id
	t.writer.close(checkpoint)
	t.writer = nil

	// When two connections close at once, each may leave the WAL to the other.
	for attempt := 1; checkpoint && attempt < databaseAttempts && files.walAbandoned(); attempt++ {
		time.Sleep(attemptInterval)
		if again, err := openLocking(t.Path, t.Format); err == nil {
			_ = again.conn.Exec("PRAGMA schema_version") // any read opens the WAL
			again.close(true)
		}
	}
}
