package test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// In these tests a program has to run beside leasereap as it would without.

// watchesOf counts the watches of a process's one inotify instance, which may have several descriptors.
func watchesOf(pid int) (count int) {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid))
	for _, path := range descriptors {
		text, _ := os.ReadFile(path)
		count = max(count, strings.Count(string(text), "inotify wd:"))
	}
	return count
}

func TestWeTakeAQuarterOfTheWatchesAndServeEveryFolder(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root, "unshare", "sh")
	const limit, folders = 1000, 1500
	cli, old := rig.NewCLI(t), rig.StartOwner(t)
	session := func(n int) string { return home(cli, fmt.Sprint(".copilot/session-state/", n)) }
	lock := func(dir string, owner rig.Identity) string {
		return put(t, filepath.Join(dir, fmt.Sprint("inuse.", owner.PID, ".lock")), pidLine(owner))
	}
	for i := range folders {
		backdate(t, rig.MakeFolder(t, session(i)).Path, time.Duration(1+i)*time.Hour)
	}
	inUse := lock(session(folders-1), old.Identity)
	rig.Must(t, os.Chtimes(session(folders-1), time.Time{}, time.Now().Add(-folders*time.Hour)))
	// The limit is that of a user namespace, and ends with it.
	script := fmt.Sprintf(`echo %d >/proc/sys/user/max_inotify_watches && exec "$@"`, limit)
	cli.Program = []string{"unshare", "--user", "--map-root-user", "sh", "-c", script, "sh", rig.Binary(t)}
	w := cli.Watch()
	hasWatch := func(dir string) bool {
		var st unix.Stat_t
		rig.Must(t, unix.Stat(dir, &st))
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", w.PID()))
		return slices.ContainsFunc(descriptors, func(path string) bool {
			text, _ := os.ReadFile(path)
			return strings.Contains(string(text), fmt.Sprintf(" ino:%x ", st.Ino))
		})
	}
	wantShare := func() {
		t.Helper()
		if taken := watchesOf(w.PID()); taken > limit/4 {
			t.Errorf("it has %d watches", taken)
		}
	}
	wantShare()
	wantText(t, w.Expect(rig.Degraded, "").Message, "a quarter of the limit")

	fresh := rig.MakeFolder(t, session(folders)).Path
	resumed := lock(session(folders-2), rig.DeadOwner(t))
	w.Expect(rig.Reclaimed, resumed)
	for _, dir := range []string{fresh, session(0), filepath.Dir(resumed), filepath.Dir(inUse)} {
		rig.Eventually(t, "a watch on "+dir, func() bool { return hasWatch(dir) })
	}
	server := rig.MakeFolder(t, home(cli, "work/tmp/pids")).Path
	for _, dir := range []string{server, filepath.Dir(server), home(cli, "work")} {
		backdate(t, dir, 2*folders*time.Hour)
	}
	put(t, home(cli, fmt.Sprint(".claude/sessions/", old.PID, ".json")), fmt.Sprintf(`{"pid":%d,"cwd":%q}`, old.PID, home(cli, "work")))
	rig.Eventually(t, "a watch in a running agent's project", func() bool { return hasWatch(server) })
	wantShare()
	old.Kill()
	w.Expect(rig.Reclaimed, inUse)
}

func TestOpenTransactionOutlastsOurDelete(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"WAL", "DELETE"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			cli, db := newCodevDB(t, "0s")
			owner := rig.StartOwner(t)
			db.do("PRAGMA journal_mode = " + mode + "; CREATE TABLE counts (n); INSERT INTO counts VALUES (0)")
			db.insert("a", "shell", owner.PID, time.Now())
			w := cli.Watch()
			db.do("BEGIN; SELECT n FROM counts")
			owner.Kill()
			w.Expect(rig.Failed, "") // it has waited for as long as it does quietly
			db.do("UPDATE counts SET n = n + 1; COMMIT")
			w.Expect(rig.Reclaimed, "")
			db.holdsOnly()
		})
	}
}

func TestTransactionsThatReadAndThenWriteNeverMeetOurDeletes(t *testing.T) {
	t.Parallel()
	cli, db := newCodevDB(t, "0s")
	db.do("CREATE TABLE counts (n); INSERT INTO counts VALUES (0)")
	rig.Must(t, db.BusyTimeout(0))
	dead := rig.DeadOwner(t)
	const rows = 300
	for i := range rows {
		db.insert(fmt.Sprint(i), "shell", dead.PID, time.Now())
	}
	w := cli.Start(judged(cli, "watch")...)
	gone := func() int { return strings.Count(w.Stdout(), rig.Reclaimed) }
	// The program rests between its bursts until a row has gone, as on a busy machine we may catch no shorter gap.
	for before := 0; before < rows; before = gone() {
		for range 100 {
			db.do("BEGIN; SELECT n FROM counts; UPDATE counts SET n = n + 1; COMMIT")
			time.Sleep(100 * time.Microsecond)
		}
		rig.Eventually(t, "a row to go", func() bool { return gone() > before })
	}
}

// tracedCalls runs leasereap under strace, and returns its calls of fcntl and flock.
func tracedCalls(t *testing.T, cli *rig.CLI, args ...string) (stdout, calls string) {
	t.Helper()
	rig.Need(t, "strace")
	traced, log := *cli, filepath.Join(rig.TempDir(t), "calls")
	traced.Program = []string{"strace", "-f", "-qq", "-e", "trace=fcntl,flock", "-o", log, rig.Binary(t)}
	stdout = traced.Run(judged(cli, args[0], args[1:]...)...).Stdout
	text, err := os.ReadFile(log)
	rig.Must(t, err)
	return stdout, string(text)
}

func wantNoLeaseOrLock(t *testing.T, calls string) {
	t.Helper()
	if taken := regexp.MustCompile(`.*(F_SETLEASE|flock\(|F_SETLK).*`).FindString(calls); taken != "" {
		t.Errorf("it called %s", taken)
	}
}

func TestCommandsThatRemoveNothingTakeNoLeaseAndNoLock(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
	configure(t, cli, source("pidfile", "~/run", "action = 'report'"))
	stale, open := put(t, home(cli, "run/stale.pid"), pidLine(dead)), put(t, home(cli, "run/open.pid"), pidLine(dead))
	file, err := os.Open(open)
	rig.Must(t, err)
	defer file.Close()
	for _, c := range []struct{ args, want []string }{
		{[]string{"status"}, []string{"owner-missing", "lock-held"}},
		{[]string{"sweep"}, []string{"owner-missing", "lock-held"}},
		{[]string{"sweep", "--dry-run", "pidfile=~/run"}, []string{"owner-missing", "lock-held"}},
		{[]string{"scan", cli.Home}, []string{"owner-missing", "lock-held"}},
		{[]string{"check", stale}, []string{"owner-missing"}},
		{[]string{"explain", open}, []string{"lock-held"}},
		{[]string{"wait", stale}, nil},
	} {
		stdout, calls := tracedCalls(t, cli, c.args...)
		wantText(t, stdout, c.want...)
		wantNoLeaseOrLock(t, calls)
	}
}

func TestStatusSeesAnotherUsersLockWithoutTakingIt(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := put(t, home(cli, "run/app.pid"), pidLine(rig.DeadOwner(t)))
	cli.Sandbox.UID = rig.User
	file, err := os.Open(path)
	rig.Must(t, err)
	defer file.Close()
	rig.Must(t, unix.Flock(int(file.Fd()), unix.LOCK_EX))
	if row := wantRow(t, cli, path, "unknown", "pidfile=~/run"); row.Reason != "lock-held" {
		t.Errorf("got %+v", row)
	}
}

func TestProgramThatOpensWithoutBlockingGetsNoFileLease(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := put(t, home(cli, fmt.Sprintf(".openclaw/tmp/openclaw-%d/gateway.state.lock", os.Getuid())), fmt.Sprintf(`{"pid":%d}`, rig.DeadOwner(t).PID))
	file, err := os.Open(path)
	rig.Must(t, err)
	stdout, calls := tracedCalls(t, cli, "sweep")
	wantStory(t, rig.ParseEvents(t, stdout), path, "lease-unknown lock-held")
	wantNoLeaseOrLock(t, calls)
	rig.Must(t, file.Close())
	stdout, calls = tracedCalls(t, cli, "sweep")
	wantReclaimed(t, rig.ParseEvents(t, stdout), path, reclaimedMissing)
	wantNoLeaseOrLock(t, calls)
}

func TestServerDoesNotSeeTheProbeOfItsSocket(t *testing.T) {
	t.Parallel()
	cli := newCompanionCLI(t, "'{stem}.sock'")
	record := put(t, home(cli, "run/a.pid"), pidLine(rig.DeadOwner(t)))
	server := listenAt(t, home(cli, "run/a.sock"))
	wantStory(t, cli.Sweep().Events(), record, "lease-unknown lock-held")
	conn, err := server.SyscallConn()
	rig.Must(t, err)
	rig.Must(t, conn.Control(func(fd uintptr) {
		if _, _, err := unix.Accept(int(fd)); !errors.Is(err, unix.EAGAIN) {
			t.Errorf("the server had a connection to accept: %v", err)
		}
	}))
}

func TestRootLeavesNothingOfItsOwnInAUsersHome(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root)
	root := rig.NewCLI(t)
	user := *root
	user.Sandbox.UID = rig.User
	putPID(t, root, rig.StartOwner(t).Identity, 0o644)
	agentIn(t, root, "work", rig.StartOwner(t).Identity)
	config := put(t, filepath.Join(root.Temp, "config.toml"), "defaults = true"+projectFormats+source("pidfile", "~/run"))
	user.Sandbox.Give(t, root.Home)

	root.Sweep("--config", config, "--events", home(root, "logs/events.jsonl")).Exits(0)
	holder := rig.StartOwner(t)
	root.Run("acquire", "--name", "job", "--pid", fmt.Sprint(holder.PID)).Exits(0)
	rig.Must(t, filepath.WalkDir(root.Home, func(path string, _ fs.DirEntry, err error) error {
		var st unix.Stat_t
		if unix.Lstat(path, &st) == nil && st.Uid != rig.User {
			t.Errorf("%s belongs to uid %d", path, st.Uid)
		}
		return err
	}))
	hold := []string{"hold", "--name", "job", "--", "true"}
	user.Run(hold...).Exits(75)
	holder.Kill()
	user.Run(hold...).Exits(0)
	root.Run(hold...).Exits(0)
	user.Run(hold...).Exits(0)
}
