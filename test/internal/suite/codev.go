package suite

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// Stop closes the connection, as codev does when it exits.
func (db CodevDB) Stop() {
	db.T.Helper()
	rig.Must(db.T, db.Close())
}

// Backup opens a copy of the main file alone.
func (db CodevDB) Backup() CodevDB {
	db.T.Helper()
	pages, err := os.ReadFile(db.Path)
	rig.Must(db.T, err)
	return OpenCodevDB(db.T, Put(db.T, filepath.Join(rig.TempDir(db.T), "copy.db"), string(pages)), "")
}

// Fingerprint covers the names in a database's folder, and the bytes of the
// database, its WAL and its journal.
func Fingerprint(t *testing.T, path string) string {
	t.Helper()
	sum := sha256.New()
	for _, suffix := range []string{"", "-wal", "-journal"} {
		content, _ := os.ReadFile(path + suffix) // The names show which are missing.
		sum.Write(content)
	}
	return fmt.Sprintf("%q %x", rig.MakeFolder(t, filepath.Dir(path)).Names(), sum.Sum(nil))
}

// CodevSchema is that of codev's database.
const CodevSchema = `PRAGMA journal_mode = WAL;
CREATE TABLE terminal_sessions (id TEXT PRIMARY KEY, workspace_path TEXT, type TEXT, role_id TEXT,
	pid INTEGER, shellper_socket TEXT, shellper_pid INTEGER, shellper_start_time INTEGER,
	label TEXT, cwd TEXT, command TEXT, created_at TEXT DEFAULT (datetime('now')));
CREATE TABLE notes (n INTEGER);`

// CodevDB is codev's side of a database.
type CodevDB struct {
	*sqlite3.Conn
	T    *testing.T
	Path string
}

// OpenCodevDB opens or creates a database, and applies the schema.
func OpenCodevDB(t *testing.T, path, schema string) CodevDB {
	t.Helper()
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	conn, err := sqlite3.Open(path)
	rig.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	rig.Must(t, conn.BusyTimeout(5*time.Second))
	db := CodevDB{conn, t, path}
	db.Do("PRAGMA synchronous = OFF;" + schema)
	return db
}

// NewCodevDB makes a database, and a config that watches it with this grace.
func NewCodevDB(t *testing.T, grace string) (*rig.CLI, CodevDB) {
	t.Helper()
	cli := rig.NewCLI(t).Vouching()
	Configure(t, cli, Source("codev", "~/farm/global.db", "grace = '"+grace+"'"))
	return cli, OpenCodevDB(t, cli.Path("farm/global.db"), CodevSchema)
}

// Do runs SQL.
func (db CodevDB) Do(sql string) {
	db.T.Helper()
	rig.Must(db.T, db.Exec(sql))
}

// Insert adds a session.
func (db CodevDB) Insert(id, kind string, pid int, started time.Time) {
	db.T.Helper()
	db.Do(fmt.Sprintf(`INSERT OR REPLACE INTO terminal_sessions (id, type, shellper_pid, shellper_start_time, command)
		VALUES (%s, '%s', %d, %d, '%sprompt')`, sqlite3.Quote(id), kind, pid, started.UnixMilli(), rig.Secret))
}

// Column returns the first column of a query's rows.
func (db CodevDB) Column(query string) (values []string) {
	db.T.Helper()
	stmt, _, err := db.Prepare(query)
	rig.Must(db.T, err)
	defer stmt.Close()
	for stmt.Step() {
		values = append(values, stmt.ColumnText(0))
	}
	rig.Must(db.T, stmt.Err())
	return values
}

// HoldsOnly checks which sessions are left.
func (db CodevDB) HoldsOnly(ids ...string) {
	db.T.Helper()
	if got := db.Column("SELECT id FROM terminal_sessions ORDER BY id"); !slices.Equal(got, ids) {
		db.T.Errorf("the rows are %q, want %q", got, ids)
	}
}

// CatchUp has the sidecar delete a new row, and so read all the others again.
func (db CodevDB) CatchUp(w *rig.Watch) {
	db.T.Helper()
	id := rand.Text()
	db.Insert(id, "shell", rig.DeadOwner(db.T).PID, time.Now().Add(-time.Hour))
	ExpectRow(db.T, w, id)
}

// OnRow returns the events on the row with that key.
func OnRow(events rig.Events, id string) rig.Events {
	return slices.DeleteFunc(slices.Clone(events), func(e rig.Event) bool { return e.Lease.Row != id })
}

// ExpectRow waits for a row's reclaim.
func ExpectRow(t *testing.T, w *rig.Watch, id string) rig.Event {
	t.Helper()
	rig.Eventually(t, "an event on the row "+id, func() bool { return len(OnRow(w.Events(), id)) > 0 })
	return OnRow(w.Events(), id)[0]
}

// WantLeftAsItIs checks that a database gets one failure and keeps its bytes.
func WantLeftAsItIs(t *testing.T, cli *rig.CLI, path, cause string) {
	t.Helper()
	before := Fingerprint(t, path)
	healthy := OpenCodevDB(t, cli.Path("healthy/global.db"), CodevSchema)
	Configure(t, cli, Source("codev", path, `grace = "0s"`)+Source("codev", healthy.Path, `grace = "0s"`))
	w := cli.Watch()
	WantText(t, w.Expect(rig.Failed, path).Message, cause)
	for range 5 { // Each is a nudge to look again.
		rig.Must(t, os.Chtimes(path, time.Now(), time.Now()))
		healthy.CatchUp(w)
	}
	if events := w.Stop(); events.Count("", path) != 1 {
		t.Errorf("want one event, got %q", events.About(path))
	}
	if after := Fingerprint(t, path); after != before && runtime.GOOS != "windows" { // There it is killed, and cannot tidy up.
		t.Errorf("the files changed from\n%s to\n%s", before, after)
	}
}
