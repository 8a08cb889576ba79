//go:build rig

package programs

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func sqliteCommand(t *testing.T, cli *rig.CLI, path string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "sqlite3", "-init", os.DevNull, path)
	cmd.Env = []string{"HOME=" + cli.Home, "PATH=" + os.Getenv("PATH")}
	return cmd
}

// runSQLite runs a script in the sqlite3 program, which by default has no busy
// timeout, and returns all that it printed.
func runSQLite(t *testing.T, cli *rig.CLI, path, script string) string {
	t.Helper()
	cmd := sqliteCommand(t, cli, path)
	cmd.Stdin = strings.NewReader(script)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(out)
}

// repeatStatus runs `status` until stop is called, and logs how often it failed.
func repeatStatus(t *testing.T, cli *rig.CLI) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for runs, failures := 0, 0; ; runs++ {
			select {
			case <-stopping:
				t.Logf("status failed %d times of %d", failures, runs)
				return
			default:
			}
			if cli.Command(suite.Judged(cli, "status")...).Run() != nil {
				failures++
			}
		}
	}()
	return func() { close(stopping); <-stopped }
}

// newRollbackTower makes a database with a rollback journal and 50 rows.
func newRollbackTower(t *testing.T, owner rig.Identity) (*rig.CLI, suite.CodevDB) {
	t.Helper()
	rig.Need(t, "sqlite3")
	cli, db := suite.NewCodevDB(t, "0s")
	for i := range 50 {
		db.Insert(fmt.Sprint(i), "shell", owner.PID, time.Now())
	}
	db.Do("PRAGMA journal_mode = DELETE")
	return cli, db
}

// pacedWrite leaves a gap after its commit, in which a reader gets its turn.
const pacedWrite = "INSERT INTO notes VALUES (1);\n.system sleep 0.002\n"

func TestProgramSQLiteRollbackWriterNeverMeetsOurReads(t *testing.T) {
	const writes = 2000
	cli, db := newRollbackTower(t, rig.StartOwner(t).Identity)
	w := cli.Watch()
	cli.Start(suite.Judged(cli, "wait", db.Path+"#0")...)
	stop := repeatStatus(t, cli)
	out := runSQLite(t, cli, db.Path, strings.Repeat(pacedWrite, writes))
	stop()
	if out != "" {
		t.Errorf("%d of %d writes failed: %.200s", strings.Count(out, "locked"), writes, out)
	}
	suite.WantStory(t, w.Stop(), db.Path)
}

// Without a busy timeout, a write that meets our DELETE fails. This test logs how
// many do, and requires that none is lost silently and that a timeout ends it.
func TestProgramSQLiteRollbackWriterBesideOurDeletes(t *testing.T) {
	const writes = 1000
	for _, timeout := range []int{0, 5000} {
		owner := rig.StartOwner(t)
		cli, db := newRollbackTower(t, owner.Identity)
		w := cli.Watch()
		script := fmt.Sprintf(".timeout %d\n%s.system kill -9 %d\n%s", timeout, pacedWrite, owner.PID, strings.Repeat(pacedWrite, writes-1))
		failed := strings.Count(runSQLite(t, cli, db.Path, script), "database is locked")
		t.Logf("busy timeout %d ms: %d of %d writes failed beside 50 deletes", timeout, failed, writes)
		rig.Eventually(t, "the rows to go", func() bool { return w.Events().Count(rig.Reclaimed, db.Path) == 50 })
		got := runSQLite(t, cli, db.Path, "PRAGMA integrity_check; SELECT count(*) FROM notes;")
		if want := fmt.Sprintf("ok\n%d\n", writes-failed); got != want || timeout > 0 && failed > 0 {
			t.Errorf("%d writes failed; got %q, want %q", failed, got, want)
		}
	}
}

// newWALTower makes a stopped WAL database with 500 rows, which make a pass long.
func newWALTower(t *testing.T) (*rig.CLI, suite.CodevDB) {
	t.Helper()
	rig.Need(t, "sqlite3")
	cli, db := suite.NewCodevDB(t, "0s")
	owner := rig.StartOwner(t)
	for i := range 500 {
		db.Insert(fmt.Sprint(i), "shell", owner.PID, time.Now())
	}
	db.Stop()
	return cli, db
}

func TestProgramSQLiteOpensWritesAndClosesUndisturbed(t *testing.T) {
	const rounds = 500
	for name, flags := range map[string][]string{"dry run": {"--dry-run"}, "live rows": nil} {
		t.Run(name, func(t *testing.T) {
			cli, db := newWALTower(t)
			w := cli.Watch(flags...)
			failed, incomplete := 0, 0
			for i := range rounds {
				// The pause varies, so that a close meets every part of a pass.
				if runSQLite(t, cli, db.Path, fmt.Sprintf("INSERT INTO notes VALUES (1);\n.system sleep 0.00%d\n", i%10)) != "" {
					failed++
				}
				backup := db.Backup()
				if backup.Column("SELECT count(*) FROM notes")[0] != fmt.Sprint(i+1-failed) {
					incomplete++
				}
				backup.Stop()
			}
			if failed+incomplete > 0 {
				t.Errorf("of %d rounds, %d failed and %d left the main file incomplete", rounds, failed, incomplete)
			}
			suite.WantStory(t, w.Stop(), db.Path)
		})
	}
}

// repeatSQLite has one sqlite3 program run a script over and over, until stop is
// called. That returns all that it printed.
func repeatSQLite(t *testing.T, cli *rig.CLI, path, script string) (stop func() string) {
	t.Helper()
	var out bytes.Buffer
	cmd := sqliteCommand(t, cli, path)
	cmd.Stdout, cmd.Stderr = &out, &out
	in, err := cmd.StdinPipe()
	rig.Must(t, err)
	rig.Must(t, cmd.Start())
	go func() {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(in, script) // short enough to be written whole
		}
	}()
	return func() string {
		in.Close()
		_ = cmd.Wait() // It prints its errors.
		return out.String()
	}
}

func TestProgramSQLiteWriterWithoutPauseStarvesNothing(t *testing.T) {
	const settings = ".timeout 5000\nPRAGMA synchronous = OFF;\n"
	const write = "UPDATE terminal_sessions SET label = random() WHERE id = CAST(abs(random() % 500) AS TEXT);\nINSERT INTO notes VALUES (1);\n"
	for name, reopens := range map[string]bool{"stays open": false, "reopens": true} {
		t.Run(name, func(t *testing.T) {
			cli, db := newWALTower(t)
			owner := rig.StartOwner(t)
			w := cli.Watch()
			script := settings + strings.Repeat(write, 20)
			if reopens {
				script = fmt.Sprintf("%s%s.open %q\n", settings, write, db.Path)
			}
			stop := repeatSQLite(t, cli, db.Path, script)
			program := suite.OpenCodevDB(t, db.Path, "")
			for i := range 20 {
				program.Insert(fmt.Sprint("doomed ", i), "shell", owner.PID, time.Now())
			}
			program.Stop()
			for range 10 {
				out, err := cli.Command(suite.Judged(cli, "status")...).CombinedOutput()
				if rows := bytes.Count(out, []byte("\nalive ")); err != nil || rows != 520 {
					t.Errorf("status found %d of 520 rows alive: %v", rows, err)
				}
			}
			owner.Kill()
			killed := time.Now()
			rig.Eventually(t, "the rows to go", func() bool { return w.Events().Count(rig.Reclaimed, db.Path) == 20 })
			t.Logf("20 rows went in %v", time.Since(killed))
			if out := stop(); out != "" {
				t.Errorf("the writer printed %.200s", out)
			}
			if events := w.Stop(); events.Count("", db.Path) != 20 {
				t.Errorf("want 20 events, got %q", events.About(db.Path))
			}
			if got := runSQLite(t, cli, db.Path, "PRAGMA integrity_check; SELECT count(*) FROM terminal_sessions;"); got != "ok\n500\n" {
				t.Errorf("got %q, want ok and 500 rows", got)
			}
		})
	}
}

func TestProgramSQLiteFIFOBesideTheDatabaseIsNeverOpened(t *testing.T) {
	for _, suffix := range []string{"-wal", "-shm", "-journal"} {
		t.Run(suffix, func(t *testing.T) {
			cli, db := newWALTower(t)
			if suffix == "-shm" { // It matters only beside a WAL.
				suite.Put(t, db.Path+"-wal", "")
			}
			rig.Must(t, syscall.Mkfifo(db.Path+suffix, 0o600))
			opened := make(chan struct{})
			go func() {
				defer close(opened)
				if fifo, err := os.OpenFile(db.Path+suffix, os.O_WRONLY, 0); err == nil {
					fifo.Close()
				}
			}()
			suite.WantText(t, cli.Status().Stderr, "global.db"+suffix+" is a FIFO")
			suite.WantText(t, cli.Watch().Expect(rig.Failed, db.Path).Message, "global.db"+suffix+" is a FIFO")
			select {
			case <-opened:
				t.Error("the FIFO's writer was released")
			default:
				reader, err := os.Open(db.Path + suffix)
				rig.Must(t, err)
				reader.Close()
			}
		})
	}
}
