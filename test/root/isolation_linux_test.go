//go:build rig

package root

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// changeLog starts one inotify queue for these paths and masks, so that changes
// in different folders have an order. read returns the raw events so far.
func changeLog(t *testing.T, masks map[string]uint32) (read func() []byte) {
	t.Helper()
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	rig.Must(t, err)
	t.Cleanup(func() { _ = unix.Close(fd) })
	for path, mask := range masks {
		_, err := unix.InotifyAddWatch(fd, path, mask)
		rig.Must(t, err)
	}
	var log []byte
	return func() []byte {
		buffer := make([]byte, 1<<16)
		n, _ := unix.Read(fd, buffer) // It fails if nothing is new.
		log = append(log, buffer[:max(n, 0)]...)
		return log
	}
}

func TestChaosLeaseIsFreedDuringALongDelete(t *testing.T) {
	cli, slow, other := rig.NewCLI(t), rig.NewFolder(t), rig.NewFolder(t)
	suite.Configure(t, cli, suite.Source("prime-agent", slow.Path, `contents = "any"`)+suite.Source("prime-agent", other.Path))
	largeOwner, smallOwner := rig.StartOwner(t), rig.StartOwner(t)
	large, small := slow.Take("large", largeOwner.Identity), other.Take("small", smallOwner.Identity)
	for i := range 50_000 {
		rig.Must(t, os.WriteFile(filepath.Join(large.Path, fmt.Sprint(i)), nil, 0o600))
	}
	w := cli.Watch()

	firstDelete := changeLog(t, map[string]uint32{large.Path: unix.IN_DELETE | unix.IN_ONESHOT})
	largeOwner.Kill()
	rig.Eventually(t, "the delete to begin", func() bool { return len(firstDelete()) > 0 })
	var changes func() []byte
	w.Frozen(func() {
		if len(slow.Tombstones()) == 0 {
			t.Fatal("the delete ended before the test could interrupt it")
		}
		changes = changeLog(t, map[string]uint32{slow.Path: unix.IN_DELETE, other.Path: unix.IN_MOVED_FROM})
		smallOwner.Kill()
	})
	suite.WantFreed(t, w, other, small)
	suite.WantFreed(t, w, slow, large)

	// In an event, a NUL ends the name. A tombstone is "spent" while it is deleted.
	log := changes()
	freed, deleted := bytes.Index(log, []byte(filepath.Base(small.Path)+"\x00")), bytes.Index(log, []byte(filepath.Base(large.Path)+".spent."))
	if freed < 0 || deleted < 0 {
		t.Fatalf("inotify missed a change: %q", log)
	}
	if freed > deleted {
		t.Error("the lease was freed only after the other folder's tombstone was deleted")
	}
}

// newFullDatabase makes a database with 1,000 rows of one owner and a folder of
// leases, and a config that has both.
func newFullDatabase(t *testing.T, owner rig.Identity) (*rig.CLI, suite.CodevDB, rig.Folder) {
	t.Helper()
	cli, dir := rig.NewCLI(t), rig.NewFolder(t)
	db := suite.OpenCodevDB(t, cli.Path("farm/global.db"), suite.CodevSchema)
	suite.Configure(t, cli, suite.Source("codev", db.Path, `grace = "0s"`)+suite.Source("prime-agent", dir.Path))
	db.Do("BEGIN")
	for i := range 1000 {
		db.Insert(fmt.Sprint(i), "shell", owner.PID, time.Now())
	}
	db.Do("COMMIT")
	return cli, db, dir
}

func TestChaosLeasesAreFreedBesideALockedDatabase(t *testing.T) {
	t.Parallel()
	owner := rig.StartOwner(t)
	cli, db, dir := newFullDatabase(t, owner.Identity)
	w := cli.Watch()
	db.Do("BEGIN IMMEDIATE")
	owner.Kill()
	// Each lease is published after the last has gone. If each had to wait for a
	// round of attempts on the rows, the sidecar would give up on those first.
	for i := range 20 {
		holder := rig.StartOwner(t)
		lease := dir.Take(fmt.Sprint(i), holder.Identity)
		holder.Kill()
		w.Expect(rig.Reclaimed, lease.Path)
		if w.Events().Count(rig.Failed, db.Path) > 0 {
			t.Fatalf("only %d of 20 leases were freed before the sidecar gave up on the database", i)
		}
	}
	w.Expect(rig.Failed, db.Path)
	suite.CatchUp(t, w, dir)

	db.Do("ROLLBACK")
	rig.Eventually(t, "the rows to go", func() bool { return len(db.Column("SELECT id FROM terminal_sessions")) == 0 })
	suite.WantOneBusyFailure(t, w.Stop(), db.Path)
}

func TestChaosRunStartsBesideALockedDatabase(t *testing.T) {
	t.Parallel()
	cli, db, dir := newFullDatabase(t, rig.DeadOwner(t))
	dead := dir.Take("dead", rig.DeadOwner(t))
	db.Do("BEGIN IMMEDIATE")
	job := cli.Start(suite.Around(suite.Judged(cli, "run"), "say=up", "stay")...)
	job.Line()
	if rig.Exists(dead.Path) {
		t.Error("the command started before the sweep")
	}
	suite.AwaitFree(t, dir.Take("later", rig.DeadOwner(t)))
	rig.Eventually(t, "the failure's event", func() bool { return strings.Contains(job.Stderr(), rig.Failed) })

	db.Do("ROLLBACK")
	suite.WantOneBusyFailure(t, suite.StderrEvents(job.End().Exits(0)), db.Path)
}

func TestChaosChangeBesideAGlobLeavesItsMatchesAlone(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root, "strace")
	const matches = 2000
	cli, other, dead := rig.NewCLI(t), rig.NewFolder(t), suite.PIDLine(rig.DeadOwner(t))
	for i := range matches {
		rig.MakeFolder(t, cli.Path(fmt.Sprintf("apps/old-%d/run", i)))
	}
	suite.Configure(t, cli, suite.Source("pidfile", "~/apps/*/run")+suite.Source("prime-agent", other.Path))
	w := cli.Watch()
	suite.AwaitQuiet(t, w.PID())

	trace := rig.StartTrace(t, w)
	rig.Must(t, os.Remove(suite.Put(t, cli.Path("apps/file"), "")))
	rig.Must(t, os.Remove(rig.MakeFolder(t, cli.Path("apps/folder")).Path))
	added := suite.Put(t, cli.Path("apps/new/run/a.pid"), dead)
	wantOldOnesAlone := func() {
		if calls := trace.Calls(`\bold-\d+\b`); len(calls) > 0 {
			t.Fatalf("already %d system calls on the %d folders that did not change, such as %s", len(calls), matches, calls[0])
		}
	}
	rig.Eventually(t, "the new match to be served", func() bool { wantOldOnesAlone(); return !rig.Exists(added) })
	trace.Await(1, regexp.QuoteMeta(filepath.Dir(added)))
	suite.CatchUp(t, w, other)
	suite.AwaitQuiet(t, w.PID())
	trace.Stop()
	wantOldOnesAlone()
	w.Expect(rig.Reclaimed, suite.Put(t, cli.Path("apps/old-7/run/a.pid"), dead))
}
