// Package table is the store for rows of SQLite databases. It is apart from package
// store so that programs which only take leases do not link SQLite.
package table

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"strings"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// Table is a store.Store whose records are the rows of a table in another program's
// SQLite database. It never creates or migrates one. It holds no transaction
// between calls, and no connection after EndPass.
type Table struct {
	// Dir holds the database, whose name in it is File and whose path is Path.
	Dir        *dirfd.Dir
	File, Path string
	Format     *formats.Format

	reader, writer *database  // each is nil until a pass needs it
	id             dirfd.ID   // of the database that they are connected to
	snapshot       dbSnapshot // what reader reads

	polled [2]store.LastPoll // the database and its WAL
	// Until pausedUntil, Capture fails at once with the last failure. Each try at a locked
	// database takes milliseconds, and there may be thousands of dead rows.
	failure     error
	pausedUntil time.Time
}

// Attach implements store.Store.
func (t *Table) Attach(dir *dirfd.Dir) {
	t.disconnect()
	t.Dir = dir
}

// EndPass implements store.Store.
func (t *Table) EndPass() { t.disconnect() }

// Locate implements store.Store.
func (t *Table) Locate(key string) (file, row string) { return t.File, key }

// Refusal implements store.Store.
func (t *Table) Refusal(store.Entry) string { return store.RefusedPath(filepath.Dir(t.Path)) }

// Notice implements store.Store. Every commit writes to one of these two files.
func (t *Table) Notice(name string, _ bool) store.Change {
	if name == t.File || name == t.File+walSuffix {
		return store.CommitUnderway
	}
	return store.Nothing
}

// Poll implements store.Store.
func (t *Table) Poll() store.Change {
	change := store.Nothing
	for i, suffix := range []string{"", walSuffix} {
		if info, _ := t.Dir.Stat(t.File + suffix); t.polled[i].Changed(info) || t.Dir.Remote() {
			change = store.Everything
		}
	}
	return change
}

// List implements store.Store.
func (t *Table) List() iter.Seq2[store.Listed, error] {
	return func(yield func(store.Listed, error) bool) {
		var keys []string
		if err := t.view(func(db *database) (err error) { keys, err = db.keys(); return err }); err != nil {
			yield(store.Listed{}, store.WholeError{Err: err})
			return
		}
		for _, key := range keys {
			if !yield(store.Listed{Name: key}, nil) {
				return
			}
		}
		for name, err := range t.Dir.Names() {
			if found, ok := store.ParseTombstone(name); (ok && found.Name == t.stem() || err != nil) && !yield(store.Listed{Name: name, Tombstone: true}, err) {
				return
			}
		}
	}
}

// stem is used in a tombstone's file name instead of the row's key, which may not be a
// valid file name.
func (t *Table) stem() string {
	stem := t.File + "." + t.Format.Name
	return strings.ToValidUTF8(stem[max(len(stem)-store.LongestName, 0):], "")
}

// image is a row's key and the columns that its format reads. A tombstone holds one.
type image struct {
	Key     string          `json:"key"`
	Columns json.RawMessage `json:"columns"`
}

func (t *Table) entry(im image) (store.Entry, error) {
	reading, ok := t.Format.Decode(im.Key, im.Columns)
	if !ok {
		return store.Entry{}, store.ErrAbsent
	}
	data := fmt.Appendf(binary.LittleEndian.AppendUint64(nil, t.id.Inode), "%s\x00%s", im.Key, im.Columns)
	return store.Entry{Reading: reading, Name: im.Key, Format: t.Format, Sum: store.SumOf(data)}, nil
}

func (t *Table) read(key string) (e store.Entry, r row, err error) {
	err = t.view(func(db *database) (err error) {
		r, err = db.row(key)
		if err == nil {
			e, err = t.entry(image{key, r.json(db.columns)})
		}
		return err
	})
	return e, r, err
}

// Read implements store.Store.
func (t *Table) Read(key string) (store.Entry, error) {
	e, _, err := t.read(key)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = store.ErrAbsent
	case errors.Is(err, errDuplicateKey), errors.Is(err, errLargeCell):
		e.Name, e.Format, e.Problem, e.Unread, err = key, t.Format, err.Error(), true, nil
	}
	return e, err
}

// Lock implements store.Store.
func (t *Table) Lock(store.Entry) leases.Lock { return leases.NoLock }

// Check implements store.Store. A row has no file that could be in use.
func (t *Table) Check(store.Entry) error { return nil }

// Capture implements store.Store.
func (t *Table) Capture(e store.Entry, a store.Attempt) (store.Tombstone, error) {
	if time.Now().Before(t.pausedUntil) {
		return store.Tombstone{}, t.failure
	}
	tombstone, err := t.deleteRow(e, a.Reason)
	if err != nil && !errors.Is(err, store.ErrChanged) {
		err = store.WholeError{Err: err}
	}
	switch {
	case errors.Is(err, store.ErrBusy):
		t.failure, t.pausedUntil = err, time.Now().Add(20*time.Millisecond)
	case errors.Is(err, errTooSlow): // each try blocks the program for maxDeleteTime
		t.failure, t.pausedUntil = err, time.Now().Add(time.Hour)
	}
	return tombstone, err
}

// deleteRow writes a tombstone, and deletes the row. Under the write lock it first
// compares the row with the values that were judged, so it keeps a row that the program
// has written again under the same key.
func (t *Table) deleteRow(e store.Entry, reason leases.Reason) (store.Tombstone, error) {
	tombstone := store.Tombstone{Entry: e, Reason: reason, Stem: t.stem()}
	now, r, err := t.read(e.Name)
	if errors.Is(err, store.ErrAbsent) || errors.Is(err, fs.ErrNotExist) || err == nil && now.Sum != e.Sum {
		return tombstone, store.ErrChanged
	} else if err != nil {
		return tombstone, err
	}
	content, err := json.Marshal(image{e.Name, r.json(t.reader.columns)})
	if err != nil {
		return tombstone, err
	}
	made := t.Dir.Create(tombstone.File(), content)
	if made != nil && !errors.Is(made, fs.ErrExist) { // a tombstone from another sidecar is as good as ours
		return tombstone, made
	}
	if err = t.update(func(db *database) error { return db.delete(e.Name, r) }); err != nil && made == nil {
		_ = t.Dir.Unlink(tombstone.File())
	}
	return tombstone, err
}

// Recover implements store.Store.
func (t *Table) Recover(file string) (store.Tombstone, error) {
	tombstone, _ := store.ParseTombstone(file)
	if tombstone.Name != t.stem() {
		return tombstone, store.ErrAbsent
	}
	tombstone.Stem, tombstone.Format = tombstone.Name, t.Format
	content, err := store.ReadFile(t.Dir, file)
	if errors.Is(err, fs.ErrNotExist) {
		return tombstone, store.ErrAbsent
	} else if err != nil {
		return tombstone, err
	}
	var im image
	if json.Unmarshal(content, &im) != nil { // a partial tombstone: its writer crashed before the DELETE
		_ = t.Delete(&tombstone)
		return tombstone, store.ErrAbsent
	}
	tombstone.Name = im.Key
	tombstone.Reading, _ = t.Format.Decode(im.Key, im.Columns)
	switch now, err := t.Read(im.Key); {
	case err == nil && now.Sum == tombstone.Sum: // the row is unchanged, so the DELETE never happened
		_ = t.Delete(&tombstone)
		return tombstone, store.ErrChanged
	case err != nil && !errors.Is(err, store.ErrAbsent):
		return tombstone, err
	}
	return tombstone, nil
}

// Delete implements store.Store.
func (t *Table) Delete(tombstone *store.Tombstone) error {
	if err := t.Dir.Unlink(tombstone.File()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
