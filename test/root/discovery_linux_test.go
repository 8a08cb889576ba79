package root

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestMatchThatAppearsInAClosedFolderIsFoundOnceItOpens(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root)
	cli := rig.NewCLI(t)
	cli.Sandbox = rig.Sandbox{UID: rig.User}
	usersFolder := func(name string) string {
		path := rig.MakeFolder(t, cli.Path(name)).Path
		rig.Must(t, os.Chown(path, rig.User, rig.User))
		return path
	}
	apps, other := usersFolder("apps"), usersFolder("run")
	w := suite.WatchPolling(cli, "pidfile=apps/*/run", "pidfile=run")

	rig.Must(t, os.Chmod(apps, 0o444))
	dead := suite.Put(t, filepath.Join(usersFolder("apps/new/run"), "a.pid"), suite.PIDLine(rig.DeadOwner(t)))
	suite.CatchUpWithPIDFile(t, w, other)
	rig.Must(t, os.Chmod(apps, 0o755))
	w.Expect(rig.Reclaimed, dead)
}

func TestFolderWithNoRecordsCanBeUnmounted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		folder    string
		hadRecord bool
	}{
		"never used":            {"volume/leases", false},
		"last record reclaimed": {"volume/leases", true},
		"is the mount point":    {"volume", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			suite.EachFolderMechanism(t, func(t *testing.T, cli *rig.CLI) {
				rig.Isolate(t, func() {
					volume := cli.Path("volume")
					mount := func() rig.Folder {
						rig.Mount(t, "tmpfs", rig.MakeFolder(t, volume).Path, "tmpfs", 0, "")
						return rig.MakeFolder(t, cli.Path(c.folder))
					}
					dir := mount()
					w := suite.WatchPolling(cli, dir.Path)
					if c.hadRecord {
						suite.CatchUp(t, w, dir)
					}
					rig.Unmount(t, volume)

					// A mount raises no event. A new mount point does, as when a pod is made again.
					w.Frozen(func() {
						if !cli.Sandbox.NoInotify {
							rig.Must(t, os.Remove(volume))
						}
						mount()
					})
					suite.CatchUp(t, w, dir)
					rig.Unmount(t, volume)
					if got := w.Stop().Matching(rig.Failed, ""); len(got) > 0 {
						t.Errorf("want no failure, got %v", got)
					}
				})
			})
		})
	}
}

func TestPolledFolderIsServed(t *testing.T) {
	t.Parallel()
	cli, leases := rig.NewCLI(t), rig.NewFolder(t)
	cli.Sandbox = rig.Sandbox{NoInotify: true}
	first, second := rig.StartOwner(t), rig.StartOwner(t)
	// The padding keeps the size the same when a file is rewritten.
	write := func(name string, owner rig.Identity) string {
		return suite.Put(t, cli.Path(name), fmt.Sprintf("%10d\n", owner.PID))
	}
	died, handedOver := write("run/died.pid", first.Identity), write("kept/handed-over.pid", first.Identity)
	for _, dir := range []string{"run", "kept"} {
		suite.BackdateFolder(t, cli.Path(dir))
	}
	w := suite.WatchPolling(cli, leases.Path, "pidfile=run", "pidfile=kept", "pidfile=not/yet", "pidfile=apps/*/run")
	if suite.HasOpen(w.PID(), "anon_inode:inotify") {
		t.Fatal("the sandbox let the sidecar have inotify")
	}

	suite.CatchUp(t, w, leases)
	write("kept/handed-over.pid", second.Identity) // A rewrite does not change its folder's mtime.
	write("run/died.pid", rig.DeadOwner(t))
	w.Expect(rig.Reclaimed, died)
	first.Kill()
	for _, dir := range []string{"run", "not/yet", "apps/a/run", "apps/b/run"} {
		suite.CatchUpWithPIDFile(t, w, cli.Path(dir))
	}
	suite.WantKept(t, handedOver)
	second.Kill()
	if e := w.Expect(rig.Reclaimed, handedOver); e.Process.PID != second.PID {
		t.Errorf("want owner %d, got %v", second.PID, e)
	}
}

func TestPollingCostsNothingForUnrelatedFiles(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root, "strace")
	cli, other := rig.NewCLI(t), rig.NewFolder(t)
	cli.Sandbox = rig.Sandbox{NoInotify: true}
	dir := filepath.Dir(suite.Put(t, cli.Path("run/live.pid"), suite.PIDLine(rig.StartOwner(t).Identity)))
	for i := range 5000 {
		rig.Must(t, os.WriteFile(fmt.Sprint(dir, "/unrelated-", i), nil, 0o600))
	}
	suite.BackdateFolder(t, dir) // A poller cannot trust a recent mtime: a second change in that tick would not move it.
	w := suite.WatchPolling(cli, "pidfile="+dir, other.Path)
	suite.CatchUp(t, w, other)

	trace := rig.StartTrace(t, w)
	for range 5 { // Each takes a poll.
		suite.CatchUp(t, w, other)
	}
	trace.Await(5, regexp.QuoteMeta(dir))
	trace.Stop()
	if calls := trace.Calls(`^getdents64\(\d+<` + regexp.QuoteMeta(dir) + `>|unrelated-`); len(calls) > 0 {
		t.Errorf("%d system calls list the unchanged folder or touch its other files, such as %s", len(calls), calls[0])
	}
	if suite.HasOpen(w.PID(), dir+"/unrelated-") {
		t.Error("the sidecar holds an unrelated file open")
	}
	suite.CatchUpWithPIDFile(t, w, dir)
}

func TestAncestorThatWeCanNeitherReadNorRenameCausesNoPolling(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root)
	cli := rig.NewCLI(t)
	data := cli.Home
	cli.Home, cli.Sandbox = rig.MakeFolder(t, cli.Path("data/app/home")).Path, rig.Sandbox{UID: rig.User}
	cli.Sandbox.Give(t, data+"/data/app")
	rig.Must(t, errors.Join(os.Chmod(data, 0o755), os.Chmod(data+"/data", 0o711)))
	suite.AwaitQuiet(t, cli.Watch("--poll-interval", "1ms", "pidfile=~/run").PID())
}
