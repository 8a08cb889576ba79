package root

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestMoreLiveFoldersThanDescriptors(t *testing.T) {
	t.Parallel()
	for name, sandbox := range map[string]rig.Sandbox{"on a host": {}, "in a container": {Container: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test := func() {
				const folders = 300
				cli := rig.NewCLI(t)
				cli.Sandbox.Descriptors = 256
				owners, killAll := rig.StartMany(t, folders)
				for i, owner := range owners {
					suite.Put(t, cli.Path(fmt.Sprint("apps/", i, "/app.pid")), suite.PIDLine(owner))
				}
				w := cli.Watch("pidfile=~/apps/*")
				w.Expect(rig.Reclaimed, suite.Put(t, cli.Path("apps/late/app.pid"), suite.PIDLine(rig.DeadOwner(t))))
				killAll()
				rig.Eventually(t, "every record to go", func() bool {
					left, _ := filepath.Glob(cli.Path("apps/*/*"))
					return len(left) == 0
				})
				if events := w.Stop(); events.Count(rig.Reclaimed, "") != folders+1 || events.Count(rig.Failed, "") != 0 {
					t.Errorf("%d reclaims and these failures: %v", events.Count(rig.Reclaimed, ""), events.Matching(rig.Failed, ""))
				}
			}
			if sandbox.Container {
				rig.Isolate(t, test)
			} else {
				test()
			}
		})
	}
}
