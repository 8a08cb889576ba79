package table

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/vfs"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// Limits on what a database can make us do.
const (
	maxCell = 1 << 20
	maxKey  = 4 << 10
	// These interrupt a view or a trigger that runs for ever. The limit for a DELETE is
	// short because it blocks the program.
	maxReadTime   = 30 * time.Second
	maxDeleteTime = 2 * time.Second
)

// database is a connection, and the three statements that we run on the format's table.
// Table and column names come from a validated format; values are always bound.
type database struct {
	conn                       *sqlite3.Conn
	keyColumns, columns        []string
	listing, reading, deleting string
	tuned, hasWAL              bool
	vfsName                    string // to unregister on close
}

// openSnapshot connects to s, and touches no file.
func openSnapshot(s *dbSnapshot, f *formats.Format) (*database, error) {
	files := snapshotVFS{s}
	name := files.name()
	vfs.Register(name, files)
	db, err := openDatabase("file:snapshot?vfs="+name, sqlite3.OPEN_READONLY|sqlite3.OPEN_URI, f)
	if err != nil {
		vfs.Unregister(name)
		return nil, err
	}
	db.vfsName = name
	return db, nil
}

// openLocking opens an ordinary connection, which can write and uses SQLite's locks.
func openLocking(path string, f *formats.Format) (*database, error) {
	db, err := openDatabase(path, sqlite3.OPEN_READWRITE, f)
	if err != nil {
		return nil, err
	}
	// A trigger that puts the row back under a new key would have us delete for ever.
	err = db.conn.SetAuthorizer(func(action sqlite3.AuthorizerActionCode, table, _, _, _ string) sqlite3.AuthorizerReturnCode {
		if action == sqlite3.AUTH_INSERT && strings.EqualFold(table, f.Table) {
			return sqlite3.AUTH_DENY
		}
		return sqlite3.AUTH_OK
	})
	if err != nil {
		db.close(false)
		return nil, err
	}
	return db, nil
}

func openDatabase(name string, flags sqlite3.OpenFlag, f *formats.Format) (_ *database, err error) {
	// The library panics if it cannot map its memory, as under Wine. The other
	// sources must still be served.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("SQLite cannot start here: %v", cause)
		}
	}()
	conn, err := sqlite3.OpenFlags(name, flags)
	if err != nil {
		return nil, err
	}
	conn.Limit(sqlite3.LIMIT_LENGTH, maxCell)
	if err := conn.BusyTimeout(gapWait); err != nil {
		conn.Close()
		return nil, err
	}
	keyColumns, columns := f.KeyColumns(), f.Columns()
	var matches []string
	for i, column := range keyColumns {
		// We hold keys as text. This also matches a key that is stored as a number, and still
		// uses the index.
		matches = append(matches, fmt.Sprintf("[%[1]s] IN (?%[2]d, ?%[2]d + 0) AND CAST([%[1]s] AS TEXT) = ?%[2]d", column, i+1))
	}
	from := " FROM [" + f.Table + "] WHERE "
	where := from + strings.Join(matches, " AND ")
	return &database{
		conn: conn, keyColumns: keyColumns, columns: columns,
		listing: "SELECT [" + strings.Join(keyColumns, "], [") + "]" + from +
			"[" + strings.Join(keyColumns, "] IS NOT NULL AND [") + "] IS NOT NULL",
		reading:  "SELECT [" + strings.Join(columns, "], [") + "]" + where,
		deleting: "DELETE" + where,
	}, nil
}

// close checkpoints and deletes the WAL only if asked to, and if no other
// connection is open.
func (db *database) close(checkpoint bool) {
	_, _ = db.conn.Config(sqlite3.DBCONFIG_NO_CKPT_ON_CLOSE, !checkpoint)
	db.conn.Close()
	if db.vfsName != "" {
		vfs.Unregister(db.vfsName)
	}
}

// explain translates an SQLite error into one that our callers recognise.
func explain(err error, f *formats.Format) error {
	switch {
	case errors.Is(err, sqlite3.BUSY), errors.Is(err, sqlite3.LOCKED):
		return fmt.Errorf("the database is locked: %w", store.ErrBusy)
	case errors.Is(err, sqlite3.INTERRUPT):
		return errTooSlow
	case errors.Is(err, sqlite3.AUTH):
		return errRowKept
	case errors.Is(err, sqlite3.TOOBIG):
		return errLargeCell
	case errors.Is(err, sqlite3.CORRUPT), errors.Is(err, sqlite3.NOTADB):
		return fmt.Errorf("the database is corrupt: %w", err)
	case errors.Is(err, sqlite3.ERROR):
		return fmt.Errorf("%w than %s's: %w", ErrSchema, f.Name, err)
	case errors.Is(err, sqlite3.READONLY), errors.Is(err, sqlite3.PERM):
		return fmt.Errorf("%w: %w", fs.ErrPermission, err)
	case errors.Is(err, sqlite3.FULL):
		return fmt.Errorf("%w: %w", syscall.ENOSPC, err)
	}
	return err
}

// query runs one statement to its end, and calls each for every row.
func (db *database) query(sql string, args []string, each func(*sqlite3.Stmt) error) error {
	stmt, _, err := db.conn.Prepare(sql)
	if err != nil {
		return err
	}
	defer stmt.Close()
	limit := maxReadTime
	if sql == db.deleting {
		limit = maxDeleteTime
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	defer db.conn.SetInterrupt(db.conn.SetInterrupt(ctx))
	for i, arg := range args {
		if err := stmt.BindText(i+1, arg); err != nil {
			return err
		}
	}
	for stmt.Step() {
		if err := each(stmt); err != nil {
			return err
		}
	}
	return stmt.Err()
}

// keys lists the key of every row. It first prepares the statement that reads a row, so
// that a missing column is reported here.
func (db *database) keys() (keys []string, err error) {
	reading, _, err := db.conn.Prepare(db.reading)
	if err != nil {
		return nil, err
	}
	reading.Close()
	values := make([]string, len(db.keyColumns))
	err = db.query(db.listing, nil, func(stmt *sqlite3.Stmt) error {
		for i := range values {
			values[i] = stmt.ColumnText(i)
		}
		key := joinKey(values)
		if len(key) > maxKey {
			return errLargeKey
		}
		keys = append(keys, key)
		if len(keys) > store.MaxEntries {
			return store.ErrTooMany
		}
		return nil
	})
	return keys, err
}

// ErrSchema means that a database lacks the format's table, or one of its columns.
var ErrSchema = errors.New("the database has another schema")

var (
	errDuplicateKey = errors.New("several rows have this key")
	errLargeCell    = errors.New("a cell is over the limit of 1 MiB")
	errLargeKey     = errors.New("a row's key is over the limit of 4 KiB")
	errTooSlow      = errors.New("a trigger or a view of the database ran too long: the limit is 2 s for a DELETE, and 30 s for a read")
	errRowKept      = errors.New("a trigger of the database keeps the row")
)

// keyValues returns ErrAbsent for a key that no row can have.
func (db *database) keyValues(key string) ([]string, error) {
	values, ok := splitKey(key, len(db.keyColumns))
	if !ok {
		return nil, store.ErrAbsent
	}
	return values, nil
}

func (db *database) row(key string) (r row, err error) {
	values, err := db.keyValues(key)
	if err != nil {
		return nil, err
	}
	err = db.query(db.reading, values, func(stmt *sqlite3.Stmt) error {
		if r != nil {
			return errDuplicateKey
		}
		r = make(row, len(db.columns))
		for i := range r {
			r[i].kind = stmt.ColumnType(i) // first: reading a value may convert it
			r[i].text = stmt.ColumnText(i)
		}
		return nil
	})
	if err == nil && r == nil {
		err = store.ErrAbsent
	}
	return r, err
}

// delete deletes the row if it still equals r. Call it in a transaction, and roll that
// back after an error.
func (db *database) delete(key string, r row) error {
	switch now, err := db.row(key); {
	case errors.Is(err, store.ErrAbsent), err == nil && !slices.Equal(now, r):
		return store.ErrChanged
	case err != nil:
		return err
	}
	values, err := db.keyValues(key)
	if err == nil {
		err = db.query(db.deleting, values, nil)
	}
	if err != nil {
		return err
	}
	if _, err := db.row(key); !errors.Is(err, store.ErrAbsent) {
		return cmp.Or(err, errRowKept)
	}
	return nil
}

// tune sets up the writing connection, once. With a WAL it leaves syncs and checkpoints
// to the program: a power cut can then undo our DELETE, but cannot corrupt anything.
func (db *database) tune() error {
	if db.tuned {
		return nil
	}
	// Any read opens the WAL, and the -shm file with it.
	err := db.conn.Exec("PRAGMA schema_version")
	if err == nil {
		err = db.query("PRAGMA journal_mode", nil, func(stmt *sqlite3.Stmt) error { db.hasWAL = stmt.ColumnText(0) == "wal"; return nil })
	}
	if err == nil && db.hasWAL {
		err = db.conn.Exec("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0")
	}
	if err == nil { // never wait while holding a lock, which could make a reader fail
		err = db.conn.BusyTimeout(0)
	}
	db.tuned = err == nil
	return err
}

// cell is a value as text, with its SQLite type.
type cell struct {
	kind sqlite3.Datatype
	text string
}

type row []cell

// json encodes the row for a format to decode: an object of its non-NULL values, as text.
func (r row) json(columns []string) []byte {
	object := map[string]string{}
	for i, c := range r {
		if c.kind != sqlite3.NULL {
			object[columns[i]] = c.text
		}
	}
	text, _ := json.Marshal(object) // strings cannot fail
	return text
}
