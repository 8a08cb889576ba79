package plain

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestFolderAppearsLater(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		root := rig.TempDir(t)
		path := filepath.Join(root, "not", "yet", "session-leases")
		untouched := rig.Untouched(t, root)
		cli := suite.CLIOn(t, backend).Vouching()
		cli.Sweep(path).Exits(0)
		w := cli.Watch(path)
		untouched()

		dir := rig.MakeFolder(t, path)
		suite.WantFreed(t, w, dir, dir.Take("early", rig.DeadOwner(t)))
		suite.CatchUp(t, w, dir)
	})
}

func TestFolderIsDeletedAndRemade(t *testing.T) {
	t.Parallel()
	dir := rig.NewFolder(t)
	w := rig.NewCLI(t).Watch(dir.Path)
	for range 2 {
		rig.Must(t, os.Remove(dir.Path))
		dir = rig.MakeFolder(t, dir.Path)
		suite.CatchUp(t, w, dir)
	}
	if n := w.Stop().Count(rig.Failed, ""); n > 0 {
		t.Errorf("%d failures, want none", n)
	}
}

// It runs alone, as Wine serves the file calls of all programs in one thread.
func TestSweepSkipsNoEntryWhileItDeletes(t *testing.T) {
	cli, dead := rig.NewCLI(t).Vouching(), suite.PIDLine(rig.DeadOwner(t))
	for i := range 600 { // more than one read of the folder gives
		suite.Put(t, cli.Path(fmt.Sprint("run/", i, ".pid")), dead)
	}
	cli.Sweep("pidfile=~/run").Exits(0)
	rig.MakeFolder(t, cli.Path("run")).HoldsOnly()
}
