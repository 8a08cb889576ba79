package root

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func init() { suite.HelperSteps["swap"] = swapForever }

// swapForever, as another uid, publishes copies of the dead lease root/outside
// in root/leases. While they are reclaimed, it trades them, their contents and
// their tombstones for symlinks to the original.
func swapForever(root string) error {
	outside := filepath.Join(root, "outside")
	if err := errors.Join(os.Chdir(filepath.Join(root, "leases")), syscall.Setgid(rig.User), syscall.Setuid(rig.User)); err != nil {
		return err
	}
	go func() { _ = suite.Stay(""); os.Exit(0) }()
	trade := func(dir int, name string) {
		_ = unix.Renameat2(dir, name, unix.AT_FDCWD, "link-"+name, unix.RENAME_EXCHANGE)
	}
	for i := 0; ; i++ {
		name := fmt.Sprint(i, ".lock")
		if err := os.CopyFS("draft", os.DirFS(outside)); err != nil {
			return err
		}
		lease, err := unix.Open("draft", unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		for entry, target := range map[string]string{name: ".", "sub": "sub", "owner.json": "owner.json"} {
			_ = os.RemoveAll("link-" + entry)
			_ = os.Symlink(filepath.Join(outside, target), "link-"+entry)
		}
		_ = os.Rename("draft", name)
		for until := time.Now().Add(3 * time.Millisecond); time.Now().Before(until); {
			switch i % 4 {
			case 0:
				trade(unix.AT_FDCWD, name)
			case 1:
				trade(lease, "sub")
			case 2:
				trade(lease, "owner.json")
			default: // under whatever name it has by now
				now, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", lease))
				for range 2 {
					_ = unix.Renameat2(unix.AT_FDCWD, now, unix.AT_FDCWD, "link-"+name, unix.RENAME_EXCHANGE)
				}
			}
		}
		_ = unix.Close(lease)
		fmt.Println(name)
	}
}

func TestRootDeletesNothingThroughSwappedSymlinks(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root)
	for _, contents := range []string{"expected", "any"} {
		t.Run(contents, func(t *testing.T) {
			t.Parallel()
			root, cli := rig.TempDir(t), rig.NewCLI(t)
			dir, outside := rig.MakeFolder(t, filepath.Join(root, "leases")), filepath.Join(root, "outside")
			suite.Put(t, filepath.Join(outside, "owner.json"), string(rig.Record(rig.DeadOwner(t), time.Now())))
			suite.Put(t, filepath.Join(outside, "sub", "file"), "precious")
			rig.Sandbox{UID: rig.User}.Give(t, dir.Path)
			defer rig.Untouched(t, outside)()
			suite.Configure(t, cli, suite.Source("prime-agent", dir.Path, "contents = '"+contents+"'"))
			w := cli.Watch()
			line := suite.HelperCommand("swap=" + root)
			swapper := rig.StartJob(t, exec.Command(line[0], line[1:]...))
			for range 200 {
				swapper.Line()
			}
			w.Expect(rig.Reclaimed, "")
			swapper.End().Exits(0)
			t.Logf("%d reclaims", w.Stop().Count(rig.Reclaimed, ""))
		})
	}
}
