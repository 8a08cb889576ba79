package plain

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
	"github.com/leasereap/leasereap/watcher/process"
)

// putEditedLease has acquire make a lease for owner at path+".model", and writes a copy at
// path with the edits, which are pairs of old and new text. Its kernel lock is free.
func putEditedLease(t *testing.T, cli *rig.CLI, path string, owner *rig.Owner, edits ...string) {
	t.Helper()
	cli.Run("acquire", path+".model", "--pid", fmt.Sprint(owner.PID)).Exits(0)
	model, err := os.ReadFile(filepath.Join(path+".model", "owner.json"))
	rig.Must(t, err)
	suite.Put(t, filepath.Join(path, "lock"), "")
	suite.Put(t, filepath.Join(path, "owner.json"), strings.NewReplacer(edits...).Replace(string(model)))
}

var (
	inAnotherNamespace = []string{"pid:[", "pid:[1"}
	withKernelLock     = []string{`"lock": false`, `"lock": true`}
)

// Containers that start together have processes with the same pid and exact start.
// An edited lease gives such a pair every time.
func TestSamePIDAndStartHereFreesNoOtherNamespacesLease(t *testing.T) {
	t.Parallel()
	for name, sandbox := range map[string]rig.Sandbox{"our user's": {}, "another user's": {UID: rig.User}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, dir, path := suite.NewLeasePath(t)
			cli.PidSpace = ""
			ours := rig.StartOwner(t)
			putEditedLease(t, cli, path, ours, inAnotherNamespace...)
			cli.Sandbox = sandbox
			sandbox.Give(t, filepath.Dir(dir.Path))
			w := cli.Watch(dir.Path)
			ours.Kill()
			w.Expect(rig.Reclaimed, path+".model")
			suite.WantStory(t, w.Stop(), path, "lease-unknown other-namespace")
			suite.WantKept(t, path)
		})
	}
}

func TestSamePIDAndStartKeepsNoDeadHoldersLease(t *testing.T) {
	t.Parallel()
	cli, _, path := suite.NewLeasePath(t)
	ours := rig.StartOwner(t)
	withCommand := fmt.Sprintf(`"command": {"pid": %d, "start": "linux:%d"}, "created"`, ours.PID, process.Inspect(ours.PID).Start)
	putEditedLease(t, cli, path, ours, slices.Concat(inAnotherNamespace, withKernelLock, []string{`"created"`, withCommand})...)
	cli.Run(suite.Holding(path)...).Exits(0)
}
