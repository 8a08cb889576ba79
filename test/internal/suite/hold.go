package suite

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// WantClaim checks that path is a lease for pid, with no kernel lock.
func WantClaim(t *testing.T, path string, pid int) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path, "owner.json"))
	rig.Must(t, err)
	var record struct {
		PID, Version int
		Start        string
		Lock         *bool
	}
	rig.Must(t, json.Unmarshal(text, &record))
	if record.PID != pid || record.Version != 1 || record.Start == "" || record.Lock == nil || *record.Lock {
		t.Errorf("want an unlocked lease for pid %d, got %s", pid, text)
	}
	if names := rig.MakeFolder(t, path).Names(); !slices.Equal(names, []string{"owner.json"}) {
		t.Errorf("the lease holds %q", names)
	}
}

// StartAgent starts a helper that runs a hook, which must succeed.
func StartAgent(t *testing.T, cli *rig.CLI, hook ...string) *rig.Job {
	t.Helper()
	parent := *cli
	parent.Program = HelperCommand("spawn")
	agent := parent.Start(hook...)
	if code := agent.Line(); code != "0" {
		t.Fatalf("the hook's exit code is %s", code)
	}
	return agent
}

// ExitBusy is hold's exit code for a lease that is taken.
const ExitBusy = 75

// NewLeasePath returns the path of a lease in an empty folder.
func NewLeasePath(t *testing.T) (*rig.CLI, rig.Folder, string) {
	t.Helper()
	dir := rig.NewFolder(t)
	return rig.NewCLI(t), dir, filepath.Join(dir.Path, "job.lock")
}

// Holding is the command line of a hold around a helper.
func Holding(path string, script ...string) []string {
	return Around([]string{"hold", path}, script...)
}

// Awaiting is Holding, but waits for the lease.
func Awaiting(path string, script ...string) []string {
	return Around([]string{"hold", "--wait", "-1s", path}, script...)
}

// Holder is a running hold, whose command stays until stdin ends.
type Holder struct {
	*rig.Job
	Command *os.Process
}

// StartHolder starts a hold, and returns once its command runs.
func StartHolder(t *testing.T, cli *rig.CLI, path string, first ...string) Holder {
	t.Helper()
	job := cli.Start(Holding(path, append(first, "pid", "stay")...)...)
	pid, err := strconv.Atoi(job.Line())
	rig.Must(t, err)
	command, err := os.FindProcess(pid)
	rig.Must(t, err)
	return Holder{job, command}
}

// Crash kills the wrapper first, so that it cannot release.
func (h Holder) Crash() {
	h.Kill()
	_ = h.Command.Kill()
	h.CloseStdin() // On Windows the pid is that of the paused child's own child.
}

// StartWaiter returns once a hold has written its draft and is about to wait.
func StartWaiter(t *testing.T, cli *rig.CLI, path string, script ...string) *rig.Job {
	t.Helper()
	job := cli.Start(Awaiting(path, script...)...)
	rig.Eventually(t, "the waiter's draft", func() bool {
		drafts, _ := filepath.Glob(filepath.Join(filepath.Dir(path), ".leasereap-draft-*", "owner.json"))
		return slices.ContainsFunc(drafts, func(draft string) bool {
			info, err := os.Stat(draft)
			return err == nil && info.Size() > 0
		})
	})
	return job
}

// LeaveDeadLease returns once the lease of a crashed hold is dead.
func LeaveDeadLease(t *testing.T, cli *rig.CLI, path string) {
	t.Helper()
	StartHolder(t, cli, path).Crash()
	cli.Run("wait", path).Exits(0)
	WantKept(t, path)
}

// WantOutput checks a command's whole output.
func WantOutput(t *testing.T, r rig.Result, stdout, stderr string) {
	t.Helper()
	if r.Stdout != stdout || r.Stderr != stderr {
		t.Errorf("stdout %q and stderr %q, want %q and %q", r.Stdout, r.Stderr, stdout, stderr)
	}
}

// WantHeldWhileCommandRuns kills only the wrapper.
func WantHeldWhileCommandRuns(t *testing.T, contender *rig.CLI, path string, killWrapper, endCommand func()) {
	t.Helper()
	waiter := StartWaiter(t, contender, path, "say=in")
	killWrapper()
	contender.Run(Around([]string{"hold", "--wait", "100ms", path})...).Exits(ExitBusy)
	contender.Run("check", path).Exits(0)
	if waiter.Stdout() != "" {
		t.Fatal("a second holder got in")
	}
	endCommand()
	WantOutput(t, waiter.Wait().Exits(0), "in\n", "")
}
