package root

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestEventNamesTheOwnersUser(t *testing.T) {
	t.Parallel()
	rig.Need(t, "root")
	cli, owner := rig.NewCLI(t), rig.StartOwnerIn(t, rig.Sandbox{UID: rig.User})
	seen, unseen := suite.Put(t, cli.Path("run/seen.pid"), suite.PIDLine(owner.Identity)), suite.Put(t, cli.Path("run/unseen.pid"), suite.PIDLine(rig.DeadOwner(t)))
	w := cli.Watch("pidfile=" + filepath.Dir(seen))
	owner.Kill()
	if e := w.Expect(rig.Reclaimed, seen); e.User.ID != fmt.Sprint(rig.User) || e.User.Name != "" {
		t.Errorf("want the process's user, which has no name, in %v", e)
	}
	if e := w.Expect(rig.Reclaimed, unseen); e.User.ID != "0" || e.User.Name != "root" {
		t.Errorf("want the file's user in %v", e)
	}
}

func TestEventFileKeepsItsModeAndGroup(t *testing.T) {
	t.Parallel()
	rig.Need(t, "root")
	dir, cli := rig.NewFolder(t), rig.NewCLI(t)
	cli.Program = []string{"/bin/sh", "-c", `umask 077; exec "$0" "$@"`, rig.Binary(t)}
	log := cli.Path("log/leasereap/events")
	want := func(path string, mode os.FileMode, gid uint32) {
		t.Helper()
		info, err := os.Stat(path)
		rig.Must(t, err)
		if got := info.Sys().(*syscall.Stat_t).Gid; info.Mode().Perm() != mode || got != gid {
			t.Errorf("%s has mode %v and group %d, want %v and %d", path, info.Mode(), got, mode, gid)
		}
	}
	suite.TakeMany(dir, 40, rig.DeadOwner(t))
	cli.Sweep("--events", log, "--events-max-size", "8K", "--events-group", fmt.Sprint(rig.User), dir.Path).Exits(0)
	files, err := os.ReadDir(filepath.Dir(log))
	if err != nil || len(files) < 3 {
		t.Fatalf("want two rotations, got %v, %v", files, err)
	}
	for _, file := range files {
		suite.WantText(t, " "+file.Name(), " events")
		want(filepath.Join(filepath.Dir(log), file.Name()), 0o640, rig.User)
	}
	want(filepath.Dir(log), 0o750, rig.User)
	want(cli.Path("log"), 0o750, rig.User)

	cli.Sweep("--events", log, "--events-mode", "644", "--events-group", "root", dir.Path).Exits(0)
	want(log, 0o644, 0)
	rig.Must(t, os.Symlink(log, cli.Path("link")))
	cli.Sweep("--events", cli.Path("link"), "--events-mode", "600", dir.Path).Exits(0)
	want(log, 0o644, 0)

	for flag, why := range map[string]string{"--events-mode=rw": "octal", "--events-mode=0440": "octal", "--events-mode=4640": "octal", "--events-group=no-such": "no-such"} {
		suite.WantText(t, cli.Sweep("--events", log, flag, dir.Path).Exits(2).Stderr, why)
	}
	suite.WantText(t, cli.Sweep("--events-mode=0640", dir.Path).Exits(2).Stderr, "--events FILE")
	cli.Program, cli.Sandbox = nil, rig.Sandbox{UID: rig.User}
	suite.WantText(t, cli.Sweep("--events", log, "--events-group=0", dir.Path).Exits(2).Stderr, "not in the group")
}
