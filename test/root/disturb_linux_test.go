package root

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestWeTakeAQuarterOfTheWatchesAndServeEveryFolder(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root, "unshare", "sh")
	const limit, folders = 1000, 1500
	cli, old := rig.NewCLI(t), rig.StartOwner(t)
	session := func(n int) string { return cli.Path(fmt.Sprint(".copilot/session-state/", n)) }
	lock := func(dir string, owner rig.Identity) string {
		return suite.Put(t, filepath.Join(dir, fmt.Sprint("inuse.", owner.PID, ".lock")), suite.PIDLine(owner))
	}
	for i := range folders {
		suite.Backdate(t, rig.MakeFolder(t, session(i)).Path, time.Duration(1+i)*time.Hour)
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
		if taken := suite.WatchesOf(w.PID()); taken > limit/4 {
			t.Errorf("it has %d watches", taken)
		}
	}
	wantShare()
	suite.WantText(t, w.Expect(rig.Degraded, "").Message, "a quarter of the limit")

	fresh := rig.MakeFolder(t, session(folders)).Path
	resumed := lock(session(folders-2), rig.DeadOwner(t))
	w.Expect(rig.Reclaimed, resumed)
	for _, dir := range []string{fresh, session(0), filepath.Dir(resumed), filepath.Dir(inUse)} {
		rig.Eventually(t, "a watch on "+dir, func() bool { return hasWatch(dir) })
	}
	server := rig.MakeFolder(t, cli.Path("work/tmp/pids")).Path
	for _, dir := range []string{server, filepath.Dir(server), cli.Path("work")} {
		suite.Backdate(t, dir, 2*folders*time.Hour)
	}
	suite.Put(t, cli.Path(fmt.Sprint(".claude/sessions/", old.PID, ".json")), fmt.Sprintf(`{"pid":%d,"cwd":%q}`, old.PID, cli.Path("work")))
	rig.Eventually(t, "a watch in a running agent's project", func() bool { return hasWatch(server) })
	wantShare()
	old.Kill()
	w.Expect(rig.Reclaimed, inUse)
}

func TestStatusSeesAnotherUsersLockWithoutTakingIt(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := suite.Put(t, cli.Path("run/app.pid"), suite.PIDLine(rig.DeadOwner(t)))
	cli.Sandbox.UID = rig.User
	file, err := os.Open(path)
	rig.Must(t, err)
	defer file.Close()
	rig.Must(t, unix.Flock(int(file.Fd()), unix.LOCK_EX))
	if row := suite.WantRow(t, cli, path, "unknown", "pidfile=~/run"); row.Reason != "lock-held" {
		t.Errorf("got %+v", row)
	}
}

func TestRootLeavesNothingOfItsOwnInAUsersHome(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root)
	root := rig.NewCLI(t)
	user := *root
	user.Sandbox.UID = rig.User
	suite.PutPID(t, root, rig.StartOwner(t).Identity, 0o644)
	suite.AgentIn(t, root, "work", rig.StartOwner(t).Identity)
	config := suite.Put(t, filepath.Join(root.Temp, "config.toml"), "defaults = true"+suite.ProjectFormats+suite.Source("pidfile", "~/run"))
	user.Sandbox.Give(t, root.Home)

	root.Sweep("--config", config, "--events", root.Path("logs/events.jsonl")).Exits(0)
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
