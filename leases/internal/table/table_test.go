package table

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/store"
)

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openProgram connects as the database's program, which has no busy timeout.
func openProgram(t testing.TB, table *Table, sql string) *sqlite3.Conn {
	t.Helper()
	program, err := sqlite3.OpenFlags(table.Path, sqlite3.OPEN_READWRITE|sqlite3.OPEN_CREATE)
	noError(t, err)
	t.Cleanup(func() { _ = program.Close() })
	noError(t, program.Exec("PRAGMA synchronous = OFF;"+sql))
	return program
}

// newTable makes a database with the row "a", and leaves its program connected.
func newTable(t testing.TB, journalMode string) (*Table, *sqlite3.Conn) {
	t.Helper()
	format, err := formats.Preset("codev")
	noError(t, err)
	folder := t.TempDir()
	dir, err := dirfd.Open(folder)
	noError(t, err)
	const file = "a #%41 &.db" // It must not be taken for a URI.
	table := &Table{Dir: dir, File: file, Path: filepath.Join(folder, file), Format: format}
	t.Cleanup(func() { table.Attach(nil); dir.Close() })
	return table, openProgram(t, table, "PRAGMA journal_mode = "+journalMode+`;
		CREATE TABLE terminal_sessions (id PRIMARY KEY, type, role_id, workspace_path, pid, shellper_pid, shellper_start_time, created_at);
		INSERT INTO terminal_sessions (id) VALUES ('a')`)
}

const insertB = "INSERT INTO terminal_sessions (id) VALUES ('b')"

func wantKeys(t *testing.T, table *Table, want ...string) {
	t.Helper()
	got, err := listKeys(table)
	slices.Sort(got)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got the keys %q, %v; want %q", got, err, want)
	}
}

func wantNoWAL(t *testing.T, table *Table) {
	t.Helper()
	if _, err := os.Stat(table.Path + "-wal"); err == nil {
		t.Error("the WAL is still there")
	}
}

func TestCodevTableLetsAProgramCheckpointDuringAPass(t *testing.T) {
	table, program := newTable(t, "WAL")
	wantKeys(t, table, "a")
	noError(t, program.Close())
	wantNoWAL(t, table)
	wantKeys(t, table, "a")
}

func TestCodevTableCheckpointsForAProgramThatStopsAfterOurDelete(t *testing.T) {
	table, program := newTable(t, "WAL")
	entry, err := table.Read("a")
	noError(t, err)
	_, err = table.Capture(entry, store.Attempt{Reason: leases.OwnerMissing})
	noError(t, errors.Join(err, program.Close()))
	wantKeys(t, table)
	table.EndPass()
	wantNoWAL(t, table)
	wantKeys(t, table)
}

func TestCodevTableSeesAProgramThatRestartsAndStopsDuringAPass(t *testing.T) {
	table, program := newTable(t, "WAL")
	_, err := program.Config(sqlite3.DBCONFIG_NO_CKPT_ON_CLOSE, true) // as a crash leaves it
	noError(t, errors.Join(err, program.Close()))
	wantKeys(t, table, "a")
	noError(t, openProgram(t, table, insertB).Close())
	wantNoWAL(t, table)
	wantKeys(t, table, "a", "b")
}

func TestCodevTableSeesAProgramThatStartsDuringAPass(t *testing.T) {
	table, program := newTable(t, "WAL")
	noError(t, program.Close())
	wantKeys(t, table, "a")
	wantNoWAL(t, table)
	openProgram(t, table, insertB)
	wantKeys(t, table, "a", "b")
}

func TestCodevTableReadNeitherBlocksAWriterNorMissesItsCommit(t *testing.T) {
	for _, mode := range []string{"DELETE", "TRUNCATE", "PERSIST"} {
		t.Run(mode, func(t *testing.T) {
			table, program := newTable(t, mode)
			var seen []string
			committed := false
			noError(t, table.view(func(db *database) error {
				seen = nil
				return db.query(db.listing, nil, func(stmt *sqlite3.Stmt) error {
					seen = append(seen, stmt.ColumnText(0))
					if !committed {
						committed = true
						noError(t, program.Exec(insertB))
					}
					return nil
				})
			}))
			if !slices.Equal(seen, []string{"a", "b"}) {
				t.Errorf("got %q from a read that a commit overlapped", seen)
			}
		})
	}
}

func TestCodevTableLeavesAHotJournalToItsProgram(t *testing.T) {
	table, program := newTable(t, "DELETE")
	noError(t, program.Exec("BEGIN;"+insertB))
	noError(t, program.CacheFlush())
	journal, err := os.ReadFile(table.Path + "-journal")
	noError(t, errors.Join(err, program.Exec("COMMIT"), program.Close()))
	noError(t, os.WriteFile(table.Path+"-journal", journal, 0o600)) // as if it had crashed before the commit

	if keys, err := listKeys(table); !errors.Is(err, store.ErrBusy) {
		t.Errorf("got %q, %v; want store.ErrBusy", keys, err)
	}
	if after, _ := os.ReadFile(table.Path + "-journal"); !bytes.Equal(after, journal) {
		t.Error("the journal has changed")
	}
	openProgram(t, table, "SELECT * FROM terminal_sessions")
	wantKeys(t, table, "a")
}

// addRows inserts rows that span many pages, each with the pid 0.
func addRows(count int) string {
	return fmt.Sprintf(`WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		INSERT INTO terminal_sessions (id, pid, workspace_path) SELECT 'row ' || i, 0, hex(zeroblob(50)) FROM n;`, count)
}

// newWideTable has 500 rows, all in the main file, and a WAL with a commit to another table.
func newWideTable(t testing.TB) (*Table, *sqlite3.Conn) {
	t.Helper()
	table, program := newTable(t, "WAL")
	noError(t, program.Exec("DELETE FROM terminal_sessions;"+addRows(500)+"PRAGMA wal_checkpoint(TRUNCATE); CREATE TABLE notes (n)"))
	return table, program
}

// countPIDs counts the rows of each pid, and calls onFirstRow in every attempt.
func countPIDs(table *Table, onFirstRow func()) (counts map[int]int, err error) {
	err = table.view(func(db *database) error {
		counts = map[int]int{}
		return db.query("SELECT pid FROM terminal_sessions", nil, func(stmt *sqlite3.Stmt) error {
			if len(counts) == 0 {
				onFirstRow()
			}
			counts[stmt.ColumnInt(0)]++
			return nil
		})
	})
	return counts, err
}

const (
	raisePIDs = "UPDATE terminal_sessions SET pid = pid + 1;"
	addNote   = "INSERT INTO notes VALUES (zeroblob(9000));"
)

func TestCodevTableRepeatsOnlyASpoiledRead(t *testing.T) {
	for name, c := range map[string]struct {
		before, during string
		attempts, pid  int
	}{
		"append":                      {"", raisePIDs, 1, 0},
		"checkpoint of later frames":  {"", raisePIDs + "PRAGMA wal_checkpoint", 2, 1},
		"checkpoint under our frames": {raisePIDs, "UPDATE terminal_sessions SET pid = 0; PRAGMA wal_checkpoint", 1, 1},
		"restart":                     {raisePIDs + "PRAGMA wal_checkpoint", raisePIDs, 2, 2},
		"truncation":                  {raisePIDs, "PRAGMA wal_checkpoint(TRUNCATE)", 2, 1},
		"restart for another table":   {"", addNote + "PRAGMA wal_checkpoint(TRUNCATE);" + addNote, 1, 0},
		"WAL that comes and goes":     {"PRAGMA wal_checkpoint(TRUNCATE)", raisePIDs + "PRAGMA wal_checkpoint(TRUNCATE)", 2, 1},
		"end of WAL mode":             {"", raisePIDs + "PRAGMA journal_mode = DELETE", 2, 1},
	} {
		t.Run(name, func(t *testing.T) {
			table, program := newWideTable(t)
			noError(t, program.Exec(c.before))
			info, err := os.Stat(table.Path)
			noError(t, err)
			attempts := 0
			counts, err := countPIDs(table, func() {
				attempts++
				if attempts == 1 {
					noError(t, program.Exec(c.during))
					noError(t, os.Chtimes(table.Path, time.Time{}, info.ModTime())) // as a coarse clock leaves it
				}
			})
			if err != nil || attempts != c.attempts || counts[c.pid] != 500 {
				t.Errorf("got %v, %v in %d attempts; want the pid %d in %d", counts, err, attempts, c.pid, c.attempts)
			}
		})
	}
}

func TestCodevTableNeverSeesHalfACommit(t *testing.T) {
	for name, after := range map[string]string{
		"restarts":    "PRAGMA wal_autocheckpoint = 100",
		"truncations": "PRAGMA wal_checkpoint(TRUNCATE)",
		"rollbacks":   "PRAGMA cache_size = 2; BEGIN; UPDATE terminal_sessions SET pid = rowid; ROLLBACK",
		"vacuums":     addNote + "DELETE FROM notes; VACUUM; PRAGMA wal_checkpoint",
		"closes":      "",
	} {
		t.Run(name, func(t *testing.T) {
			table, program := newWideTable(t)
			var committed atomic.Int64
			done := make(chan error, 1)
			go func() {
				var err error
				for start := time.Now(); err == nil && time.Since(start) < 300*time.Millisecond; committed.Add(1) {
					if err = program.Exec("PRAGMA synchronous = OFF;" + raisePIDs + after); after == "" && err == nil {
						_ = program.Close()
						program, err = sqlite3.OpenFlags(table.Path, sqlite3.OPEN_READWRITE)
					}
				}
				done <- errors.Join(err, program.Close())
			}()
			reads, busy := 0, 0
			for ; len(done) == 0 && !t.Failed(); reads++ {
				oldest := int(committed.Load())
				counts, err := countPIDs(table, func() {})
				if errors.Is(err, store.ErrBusy) {
					busy++
				} else if pids := slices.Collect(maps.Keys(counts)); err != nil || len(pids) != 1 || pids[0] < oldest || counts[pids[0]] != 500 {
					t.Errorf("got %v, %v after commit %d", counts, err, oldest)
				}
			}
			noError(t, <-done)
			t.Logf("%d of %d reads were busy beside %d commits", busy, reads, committed.Load())
		})
	}
}

func TestCodevTableSeesEachCommitOfAPass(t *testing.T) {
	for _, pageSize := range []int{512, 4096, 65536} {
		table, program := newTable(t, "DELETE")
		noError(t, program.Exec(fmt.Sprintf("PRAGMA page_size = %d; VACUUM; PRAGMA journal_mode = WAL;", pageSize)+insertB))
		wantKeys(t, table, "a", "b")
		noError(t, program.Exec("BEGIN; DELETE FROM terminal_sessions WHERE id = 'a'; SAVEPOINT s;"+addRows(500)))
		noError(t, program.CacheFlush())
		wantKeys(t, table, "a", "b")
		noError(t, program.Exec("ROLLBACK TO s; COMMIT"))
		wantKeys(t, table, "b")
		noError(t, program.Exec(`ALTER TABLE terminal_sessions RENAME TO old;
			CREATE TABLE terminal_sessions AS SELECT * FROM old; UPDATE terminal_sessions SET id = 'c'`))
		wantKeys(t, table, "c")
	}
}

func TestCodevTableForgetsACommitThatWasOverwritten(t *testing.T) {
	table, program := newTable(t, "WAL")
	_, err := program.Config(sqlite3.DBCONFIG_NO_CKPT_ON_CLOSE, true)
	noError(t, err)
	info, err := os.Stat(table.Path + walSuffix)
	noError(t, errors.Join(err, program.Exec(insertB), program.Close()))
	wantKeys(t, table, "a", "b")
	noError(t, os.Truncate(table.Path+walSuffix, info.Size()))
	openProgram(t, table, "INSERT INTO terminal_sessions (id) VALUES ('c')")
	wantKeys(t, table, "a", "c")
}

// BenchmarkTablePass lists and reads 500 rows beside a WAL of some size.
func BenchmarkTablePass(b *testing.B) {
	for _, mebibytes := range []int{0, 4, 100} {
		for _, state := range []string{"first", "later", "uncommitted"} {
			b.Run(fmt.Sprintf("%dMiB/%s", mebibytes, state), func(b *testing.B) {
				table, program := newWideTable(b)
				noError(b, program.Exec(fmt.Sprintf("PRAGMA wal_autocheckpoint = 0; BEGIN; INSERT INTO notes VALUES (zeroblob(%d))", mebibytes<<20)))
				if state != "uncommitted" {
					noError(b, program.Exec("COMMIT"))
				}
				pass := func() {
					keys, err := listKeys(table)
					noError(b, err)
					for _, key := range keys {
						_, err := table.Read(key)
						noError(b, err)
					}
					table.EndPass()
				}
				pass()
				for b.Loop() {
					if state == "first" {
						table = &Table{Dir: table.Dir, File: table.File, Path: table.Path, Format: table.Format}
					}
					pass()
				}
			})
		}
	}
}

// BenchmarkTableListBesideAWriter reports how many listings give up beside a program
// that updates the same table without pause or sync.
func BenchmarkTableListBesideAWriter(b *testing.B) {
	for _, rows := range []int{500, 5000, 50000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			table, program := newTable(b, "WAL")
			noError(b, program.Exec(addRows(rows)))
			var stop atomic.Bool
			done := make(chan error)
			go func() {
				var err error
				for i := 0; err == nil && !stop.Load(); i++ {
					err = program.Exec(fmt.Sprintf("UPDATE terminal_sessions SET pid = %d WHERE rowid = %d", i, 1+i%rows))
				}
				done <- err
			}()
			busy := 0
			for b.Loop() {
				if _, err := listKeys(table); err != nil {
					busy++
				}
			}
			stop.Store(true)
			noError(b, <-done)
			b.ReportMetric(100*float64(busy)/float64(b.N), "%busy")
		})
	}
}

func listKeys(table *Table) (keys []string, err error) {
	for listed, err := range table.List() {
		if err != nil {
			return nil, err
		} else if !listed.Tombstone {
			keys = append(keys, listed.Name)
		}
	}
	return keys, nil
}
