//go:build rig

package test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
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
	configure(t, cli, source("prime-agent", slow.Path, `contents = "any"`)+source("prime-agent", other.Path))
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
	wantFreed(t, w, other, small)
	wantFreed(t, w, slow, large)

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
func newFullDatabase(t *testing.T, owner rig.Identity) (*rig.CLI, codevDB, rig.Folder) {
	t.Helper()
	cli, dir := rig.NewCLI(t), rig.NewFolder(t)
	db := openCodevDB(t, home(cli, "farm/global.db"), codevSchema)
	configure(t, cli, source("codev", db.path, `grace = "0s"`)+source("prime-agent", dir.Path))
	db.do("BEGIN")
	for i := range 1000 {
		db.insert(fmt.Sprint(i), "shell", owner.PID, time.Now())
	}
	db.do("COMMIT")
	return cli, db, dir
}

// wantOneBusyFailure checks that the only failure is "busy", at or under path.
func wantOneBusyFailure(t *testing.T, events rig.Events, path string) {
	t.Helper()
	got := events.Matching(rig.Failed, "")
	if len(got) != 1 || got[0].Event.Reason != "busy" || !strings.HasPrefix(got[0].File.Path+"/", path+"/") {
		t.Errorf("want one busy failure at or under %s, got %d: %v", path, len(got), got[:min(len(got), 3)])
	}
}

func TestChaosLeasesAreFreedBesideALockedDatabase(t *testing.T) {
	t.Parallel()
	owner := rig.StartOwner(t)
	cli, db, dir := newFullDatabase(t, owner.Identity)
	w := cli.Watch()
	db.do("BEGIN IMMEDIATE")
	owner.Kill()
	// Each lease is published after the last has gone. If each had to wait for a
	// round of attempts on the rows, the sidecar would give up on those first.
	for i := range 20 {
		holder := rig.StartOwner(t)
		lease := dir.Take(fmt.Sprint(i), holder.Identity)
		holder.Kill()
		w.Expect(rig.Reclaimed, lease.Path)
		if w.Events().Count(rig.Failed, db.path) > 0 {
			t.Fatalf("only %d of 20 leases were freed before the sidecar gave up on the database", i)
		}
	}
	w.Expect(rig.Failed, db.path)
	catchUp(t, w, dir)

	db.do("ROLLBACK")
	rig.Eventually(t, "the rows to go", func() bool { return len(db.column("SELECT id FROM terminal_sessions")) == 0 })
	wantOneBusyFailure(t, w.Stop(), db.path)
}

func TestChaosRunStartsBesideALockedDatabase(t *testing.T) {
	t.Parallel()
	cli, db, dir := newFullDatabase(t, rig.DeadOwner(t))
	dead := dir.Take("dead", rig.DeadOwner(t))
	db.do("BEGIN IMMEDIATE")
	job := cli.Start(around(judged(cli, "run"), "say=up", "stay")...)
	job.Line()
	if rig.Exists(dead.Path) {
		t.Error("the command started before the sweep")
	}
	awaitFree(t, dir.Take("later", rig.DeadOwner(t)))
	rig.Eventually(t, "the failure's event", func() bool { return strings.Contains(job.Stderr(), rig.Failed) })

	db.do("ROLLBACK")
	wantOneBusyFailure(t, stderrEvents(job.End().Exits(0)), db.path)
}

func TestChaosChangeBesideAGlobLeavesItsMatchesAlone(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root, "strace")
	const matches = 2000
	cli, other, dead := rig.NewCLI(t), rig.NewFolder(t), pidLine(rig.DeadOwner(t))
	for i := range matches {
		rig.MakeFolder(t, home(cli, fmt.Sprintf("apps/old-%d/run", i)))
	}
	configure(t, cli, source("pidfile", "~/apps/*/run")+source("prime-agent", other.Path))
	w := cli.Watch()
	awaitQuiet(t, w.PID())

	trace := rig.StartTrace(t, w)
	rig.Must(t, os.Remove(put(t, home(cli, "apps/file"), "")))
	rig.Must(t, os.Remove(rig.MakeFolder(t, home(cli, "apps/folder")).Path))
	added := put(t, home(cli, "apps/new/run/a.pid"), dead)
	wantOldOnesAlone := func() {
		if calls := trace.Calls(`\bold-\d+\b`); len(calls) > 0 {
			t.Fatalf("already %d system calls on the %d folders that did not change, such as %s", len(calls), matches, calls[0])
		}
	}
	rig.Eventually(t, "the new match to be served", func() bool { wantOldOnesAlone(); return !rig.Exists(added) })
	trace.Await(1, regexp.QuoteMeta(filepath.Dir(added)))
	catchUp(t, w, other)
	awaitQuiet(t, w.PID())
	trace.Stop()
	wantOldOnesAlone()
	w.Expect(rig.Reclaimed, put(t, home(cli, "apps/old-7/run/a.pid"), dead))
}

// mountStoppable shows the folder from at another path too, in an isolated test.
// Between hang and resume, every access to that path blocks.
func mountStoppable(t *testing.T, cli *rig.CLI, from, at string) (hang, resume func()) {
	t.Helper()
	put(t, filepath.Join(from, "mounted"), "")
	pid, _ := startProgram(t, cli, "bindfs", "-f", "-o", "attr_timeout=0,entry_timeout=0,negative_timeout=0", from, rig.MakeFolder(t, at).Path)
	rig.Eventually(t, "the mount", func() bool { return rig.Exists(filepath.Join(at, "mounted")) })
	hang = func() {
		rig.Must(t, unix.Kill(pid, unix.SIGSTOP))
		rig.Eventually(t, "bindfs to stop", func() bool { return strings.Contains(signalState(t, pid)[0], "stopped") })
	}
	return hang, func() { _ = unix.Kill(pid, unix.SIGCONT) }
}

// awaitHealth waits until /healthz answers with this status and text.
func awaitHealth(t *testing.T, w *rig.Watch, status int, text string) {
	t.Helper()
	url, client := metricsURL(t, w)+"healthz", http.Client{Timeout: time.Minute}
	rig.Eventually(t, fmt.Sprintf("/healthz to answer %d with %q", status, text), func() bool {
		response, err := client.Get(url)
		rig.Must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		rig.Must(t, err)
		return response.StatusCode == status && strings.Contains(string(body), text)
	})
}

func TestProgramHungGlobHoldsUpNoCheck(t *testing.T) {
	rig.Need(t, "bindfs")
	rig.Isolate(t, func() {
		cli := rig.NewCLI(t)
		configure(t, cli, source("pidfile", "~/apps/*/run"))
		hang, resume := mountStoppable(t, cli, rig.TempDir(t), home(cli, "apps/hung"))
		defer resume()
		hang()
		cli.Run(judged(cli, "check", put(t, home(cli, "elsewhere/app.pid"), pidLine(rig.StartOwner(t).Identity)))...).Exits(0)
	})
}

func TestProgramHungFilesystem(t *testing.T) {
	rig.Need(t, "bindfs")
	if !rig.Exists("/dev/fuse") {
		rig.Lacking(t, "/dev/fuse")
	}
	named, glob := []string{"~/apps/hung/leases", "~/apps/well/leases", "~/apps/later/leases"}, []string{"~/apps/*/leases"}
	for name, c := range map[string]struct {
		paths       []string
		beforeStart bool
	}{
		"named, while watched":    {named, false},
		"named, before the start": {named, true},
		"glob, while watched":     {glob, false},
		"glob, before the start":  {glob, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Isolate(t, func() { wantHangIsolated(t, c.paths, c.beforeStart) })
		})
	}
}

func wantHangIsolated(t *testing.T, paths []string, beforeStart bool) {
	cli, owner, config := rig.NewCLI(t), rig.StartOwner(t), ""
	for _, path := range paths {
		config += source("prime-agent", path)
	}
	configure(t, cli, config)
	mount := home(cli, "apps/hung")
	hang, resume := mountStoppable(t, cli, home(cli, "export"), mount)
	defer resume() // Before the clean-ups, which would wait for the mount.
	hung, well := rig.MakeFolder(t, filepath.Join(mount, "leases")), rig.MakeFolder(t, home(cli, "apps/well/leases"))
	stuck, kept := hung.Take("stuck", owner.Identity), hung.Take("kept", rig.StartOwner(t).Identity)

	if beforeStart {
		hang()
	}
	w := cli.Watch("--metrics", "0")
	if !beforeStart {
		awaitHealth(t, w, http.StatusOK, "ok")
		hang()
	}
	owner.Kill()
	catchUp(t, w, well)
	w.Expect(rig.Failed, "")
	awaitHealth(t, w, http.StatusServiceUnavailable, mount)
	catchUp(t, w, well)
	catchUp(t, w, rig.MakeFolder(t, home(cli, "apps/later/leases")))

	resume()
	wantFreed(t, w, hung, stuck)
	catchUp(t, w, hung)
	awaitHealth(t, w, http.StatusOK, "ok")
	wantOneBusyFailure(t, w.Stop(), mount)
	kept.Intact()
}

// A limit on processes counts threads, and each system call that waits takes one.
func TestProgramHungFilesystemTakesFewThreads(t *testing.T) {
	rig.Need(t, "bindfs")
	if !rig.Exists("/dev/fuse") {
		rig.Lacking(t, "/dev/fuse")
	}
	rig.Isolate(t, func() {
		cli, owner := rig.NewCLI(t), rig.StartOwner(t)
		configure(t, cli, source("pidfile", "~/mount/*")+source("prime-agent", "~/well"))
		var records []string
		for i := range 200 {
			records = append(records, put(t, home(cli, fmt.Sprintf("export/%d/a.pid", i)), pidLine(owner.Identity)))
		}
		hang, resume := mountStoppable(t, cli, home(cli, "export"), home(cli, "mount"))
		defer resume()
		well, w := rig.MakeFolder(t, home(cli, "well")), cli.Watch("--pid-space", "shared")
		hang()
		owner.Kill()
		w.Expect(rig.Failed, "")
		catchUp(t, w, well)
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", w.PID()))
		rig.Must(t, err)
		if len(threads) > 30+runtime.NumCPU() {
			t.Errorf("%d threads for %d folders", len(threads), len(records))
		}
		resume()
		rig.Eventually(t, "every record to go", func() bool { return !slices.ContainsFunc(records, rig.Exists) })
	})
}
