//go:build !linux

package plain

import (
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// A pid that is none of ours, in a record that comes while we watch, may be that of a VM's process.
func TestUnseenOwnerKeepsItsRecordInAKnownOrANewFolder(t *testing.T) {
	t.Parallel()
	cli, stranger := rig.NewCLI(t), suite.PIDLine(rig.DeadOwner(t))
	rig.MakeFolder(t, cli.Path("apps/known"))
	w := cli.Watch("pidfile=~/apps/*")
	time.Sleep(20 * time.Millisecond) // a file's time lags the clock
	for _, app := range []string{"known", "new"} {
		path := suite.Put(t, cli.Path("apps/"+app+"/a.pid"), stranger)
		w.Expect(rig.Unknown, path)
		suite.WantKept(t, path)
	}
}
