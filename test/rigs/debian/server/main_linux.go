// Command server is the application in the containers of `make test-guest`. Like
// the programs that leasereap is for, it refuses to start if one of its records exists.
//
// $RECORDS lists them as KIND=PATH, and $WORKER_RECORDS those of another user.
// Each list has a child process as its owner, which is replaced once it has died
// and its records are gone. With the argument "own", this process is the owner.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ncruces/go-sqlite3"
)

const workerID = 1000

func main() {
	log.SetFlags(0)
	log.SetPrefix("server: ")
	records, workers := parse(os.Getenv("RECORDS")), parse(os.Getenv("WORKER_RECORDS"))
	if i := slices.IndexFunc(slices.Concat(records, workers), record.exists); i >= 0 {
		log.Fatalf("refused because of %s", slices.Concat(records, workers)[i].path)
	}
	if slices.Contains(os.Args[1:], "own") {
		own(records)
	}
	if len(workers) > 0 {
		for _, r := range workers {
			dir := filepath.Dir(r.path)
			must(errors.Join(os.MkdirAll(dir, 0o755), os.Chown(dir, workerID, workerID)))
		}
		go supervise(os.Getenv("WORKER_RECORDS"), &syscall.Credential{Uid: workerID, Gid: workerID})
	}
	supervise(os.Getenv("RECORDS"), nil)
}

func supervise(list string, user *syscall.Credential) {
	self, err := os.Executable()
	must(err)
	for {
		owner := exec.Command(self, "own")
		owner.Env = append(os.Environ(), "RECORDS="+list, "WORKER_RECORDS=")
		owner.Stderr = os.Stderr
		owner.SysProcAttr = &syscall.SysProcAttr{Credential: user}
		if err := owner.Run(); owner.ProcessState == nil || owner.ProcessState.Exited() {
			log.Fatalf("the owner failed: %v", err)
		}
		for slices.ContainsFunc(parse(list), record.exists) {
			time.Sleep(200 * time.Millisecond)
		}
	}
}

// own writes the records and never removes them, nor returns.
func own(records []record) {
	stat, err := os.ReadFile("/proc/self/stat")
	must(err)
	start := strings.Fields(string(stat))[21] // This program's name has no space.
	for _, r := range records {
		must(r.write(os.Getpid(), start))
	}
	for _, r := range records {
		log.Printf("wrote %s for pid %d with start %s", r.path, os.Getpid(), start)
	}
	for {
		time.Sleep(time.Hour)
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type record struct{ kind, path string }

func parse(list string) (records []record) {
	for field := range strings.FieldsSeq(list) {
		kind, path, _ := strings.Cut(field, "=")
		records = append(records, record{kind, path})
	}
	return records
}

func (r record) exists() bool {
	if _, err := os.Lstat(r.path); err != nil {
		return false
	}
	if r.kind != "openclaw-lease" {
		return true
	}
	db := r.openDatabase()
	defer db.Close()
	rows, _, err := db.Prepare("SELECT 1 FROM state_leases")
	must(err)
	defer rows.Close()
	found := rows.Step()
	must(rows.Err())
	return found
}

// write follows test/samples.
func (r record) write(pid int, start string) error {
	host, err := os.Hostname()
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(r.path), 0o755)); err != nil {
		return err
	}
	now := time.Now()
	switch r.kind {
	case "pidfile":
		return os.WriteFile(r.path, fmt.Appendln(nil, pid), 0o644)
	case "chromium":
		return os.Symlink(fmt.Sprintf("%s-%d", host, pid), r.path)
	case "prime-agent":
		candidate := r.path + ".candidate-0"
		text := fmt.Appendf(nil, `{"version":1,"token":"t","pid":%d,"processStartId":"proc:%s","createdAt":%q}`,
			pid, start, now.Format(time.RFC3339Nano))
		return errors.Join(os.Mkdir(candidate, 0o700),
			os.WriteFile(filepath.Join(candidate, "owner.json"), text, 0o600), os.Rename(candidate, r.path))
	case "openclaw-lease":
		db := r.openDatabase()
		defer db.Close()
		return db.Exec(fmt.Sprintf(`INSERT INTO state_leases VALUES ('gateway-owner', 'global', 't', %[1]d + 300000, %[1]d,
			'{"owner":{"pid":%d,"host":%q,"startedAt":%s},"port":18789}', %[1]d, %[1]d)`, now.UnixMilli(), pid, host, start))
	case "acquire":
		acquire := exec.Command("leasereap", "acquire", "--pid", strconv.Itoa(pid), r.path)
		acquire.Stderr = os.Stderr
		return acquire.Run()
	}
	return fmt.Errorf("no kind of record is called %q", r.kind)
}

func (r record) openDatabase() *sqlite3.Conn {
	db, err := sqlite3.Open(r.path)
	must(err)
	must(db.BusyTimeout(time.Minute))
	must(db.Exec(`PRAGMA journal_mode = WAL;
		CREATE TABLE IF NOT EXISTS state_leases (scope TEXT, lease_key TEXT, owner TEXT, expires_at INTEGER,
		heartbeat_at INTEGER, payload_json TEXT, created_at INTEGER, updated_at INTEGER, PRIMARY KEY (scope, lease_key))`))
	return db
}
