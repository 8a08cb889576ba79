package plain

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// A pass over /proc costs more with every unrelated process on the machine.
func TestExitWithNoExactStartListsNoProcesses(t *testing.T) {
	t.Parallel()
	for format, write := range map[string]func(*testing.T, rig.Folder, rig.Identity) string{
		"prime-agent": func(_ *testing.T, dir rig.Folder, owner rig.Identity) string {
			return dir.Take("session", suite.PIDOnly(owner)).Path
		},
		"pidfile": func(t *testing.T, dir rig.Folder, owner rig.Identity) string {
			return suite.Put(t, dir.Path+"/a.pid", suite.PIDLine(owner))
		},
	} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			dir, owner := rig.NewFolder(t), rig.StartOwner(t)
			path := write(t, dir, owner.Identity)
			w := rig.NewCLI(t).Watch(format + "=" + dir.Path)
			trace := rig.StartTrace(t, w)
			owner.Kill()
			w.Expect(rig.Reclaimed, path)
			trace.Await(1, `^rename`)
			trace.Stop()
			if calls := trace.Calls(`^getdents64\(\d+</proc>`); len(calls) > 0 {
				t.Errorf("the exit made it list /proc: %q", calls)
			}
			suite.WantReclaimed(t, w.Stop(), path, suite.ReclaimedExited)
		})
	}
}
