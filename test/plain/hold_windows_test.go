package plain

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// followExit returns a function that reports whether a running process has exited.
func followExit(t *testing.T, pid int) (exited func() bool) {
	t.Helper()
	h, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
	rig.Must(t, err)
	t.Cleanup(func() { _ = windows.CloseHandle(h) })
	return func() bool {
		event, err := windows.WaitForSingleObject(h, 0)
		rig.Must(t, err)
		return event == windows.WAIT_OBJECT_0
	}
}

// Windows has no exec, so the lease names the command's parent, a second
// leasereap.exe. Killing by image name ends both, and leaves nobody in the record.
func TestCommandDoesNotOutliveItsLease(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	h := suite.StartHolder(t, cli, path)
	exited := followExit(t, h.Command.Pid)
	text, err := os.ReadFile(filepath.Join(path, "owner.json"))
	rig.Must(t, err)
	var record struct{ Command struct{ PID int } }
	rig.Must(t, json.Unmarshal(text, &record))
	gate, err := os.FindProcess(record.Command.PID)
	rig.Must(t, err)
	waiter := suite.StartWaiter(t, cli, path, "say=in")

	h.Kill()
	rig.Must(t, gate.Kill())
	suite.WantOutput(t, waiter.Wait().Exits(0), "in\n", "")
	rig.Eventually(t, "the first command to end", exited)
	dir.HoldsOnly()
}

func TestBackgroundChildOutlivesAFinishedHold(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	job := cli.Start(suite.Holding(path, "detach", "exit=7")...)
	pid, err := strconv.Atoi(job.Line())
	rig.Must(t, err)
	exited := followExit(t, pid)
	job.Wait().Exits(7)
	cli.Run(suite.Holding(path)...).Exits(0)
	if exited() {
		t.Error("the child ended with hold")
	}
	dir.HoldsOnly()
}
