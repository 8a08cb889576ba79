package plain

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestFIFOsAndSymlinks(t *testing.T) {
	t.Parallel()
	dir, outside := rig.NewFolder(t), rig.NewFolder(t)
	target := outside.Take("target", rig.DeadOwner(t))
	defer rig.Untouched(t, outside.Path)()

	fifo, link, loop := dir.LeasePath("fifo"), dir.LeasePath("link"), dir.LeasePath("loop")
	fifoInside, linkInside := dir.LeasePath("fifo inside"), dir.LeasePath("link inside")
	rig.Must(t, unix.Mkfifo(fifo, 0o600))
	rig.Must(t, os.Symlink(target.Path, link))
	rig.Must(t, os.Symlink(loop, loop))
	rig.Must(t, os.Mkdir(fifoInside, 0o700))
	rig.Must(t, unix.Mkfifo(filepath.Join(fifoInside, "owner.json"), 0o600))
	rig.Must(t, os.Mkdir(linkInside, 0o700))
	rig.Must(t, os.Symlink(target.RecordPath(), filepath.Join(linkInside, "owner.json")))
	wantUnreadable(t, dir, []string{fifo, link, loop, fifoInside, linkInside})
}

func TestUnexpectedContents(t *testing.T) {
	t.Parallel()
	for name, plant := range map[string]func(outside, path string) error{
		"file":    func(_, path string) error { return os.WriteFile(path, []byte("work"), 0o600) },
		"symlink": os.Symlink,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, outside := rig.NewFolder(t), rig.NewFolder(t).Take("target", rig.DeadOwner(t))
			lease := dir.Take("session", rig.DeadOwner(t))
			rig.Must(t, plant(outside.Path, filepath.Join(lease.Path, "extra")))
			suite.WantLeftInTombstone(t, dir, lease)
			outside.Intact()
		})
	}
}

func TestFolderWithoutPermission(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]os.FileMode{"unreadable": 0, "read-only": 0o500} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, cli := rig.NewFolder(t), rig.NewCLI(t)
			lease := dir.Take("session", rig.DeadOwner(t))
			cli.Sandbox = rig.Unprivileged()
			cli.Sandbox.Give(t, dir.Path)
			rig.Must(t, os.Chmod(dir.Path, mode))
			t.Cleanup(func() { _ = os.Chmod(dir.Path, 0o700) })
			culprit := lease.Path
			if mode == 0 {
				culprit = dir.Path
			}
			suite.WantOneFailure(t, cli, dir, culprit, "permission denied")

			rig.Must(t, os.Chmod(dir.Path, 0o700))
			dir.HoldsOnly(lease)
		})
	}
}

func TestControlCharactersInANameAreEscaped(t *testing.T) {
	t.Parallel()
	dir, cli := rig.NewFolder(t), rig.NewCLI(t)
	path := filepath.Join(dir.Path, "a\x1b[2J\nb.lock")
	rig.Must(t, os.Rename(dir.Take("session", rig.DeadOwner(t)).Path, path))
	status, explain, sweep := cli.Status(dir.Path), cli.Explain(path), cli.Sweep(dir.Path)
	for _, r := range []rig.Result{status, explain, sweep} {
		if out := r.Exits(0).Stdout + r.Stderr; strings.Contains(out, "\x1b") || strings.Contains(out, "\nb.lock") {
			t.Errorf("raw control characters in %q", out)
		}
	}
	suite.WantStory(t, sweep.Events(), path, suite.ReclaimedMissing)
}
