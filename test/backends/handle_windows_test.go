package backends

import (
	"errors"
	"io/fs"
	"testing"
	"time"

	"golang.org/x/sys/windows"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/watcher"
	"github.com/leasereap/leasereap/watcher/process"
)

// 259 is also what GetExitCodeProcess says of a process that still runs.
func TestExitCodeThatReadsAsStillActive(t *testing.T) {
	eachWatcher(t, func(t *testing.T, s subject) {
		_, id := s.watched()
		h, err := windows.OpenProcess(windows.PROCESS_TERMINATE, false, uint32(id.PID))
		rig.Must(t, err)
		rig.Must(t, windows.TerminateProcess(h, 259))
		rig.Must(t, windows.CloseHandle(h))
		if got, want := s.wantExit(id), (process.Status{Known: true, Code: 259}); got != want {
			t.Errorf("got status %+v, want %+v", got, want)
		}
	})
}

func TestProcessThatWeMayNotOpenIsPolled(t *testing.T) {
	owner, id := start(t)
	denyAccess(t, id.PID)
	// The system's list of processes still gives its start.
	if listed := process.Inspect(id.PID); listed.State != process.Running || listed.Identity != id {
		t.Fatalf("a process that we may not open reads as %+v, want %+v running", listed, id)
	}
	var cause error
	w := open(t, watcher.Options{Backend: "handle", Interval: 5 * time.Millisecond, Degraded: func(_ string, err error) { cause = err }})
	rig.Must(t, w.Watch(id))
	if !errors.Is(cause, fs.ErrPermission) {
		t.Errorf("degraded for %v, want access denied", cause)
	}
	owner.Kill()
	select {
	case exit := <-w.Exits():
		if exit.PID != id.PID || exit.Backend != "poll" {
			t.Errorf("want the exit of %d from poll, got %+v", id.PID, exit)
		}
	case <-time.After(patience):
		t.Fatal("gave up waiting for an exit")
	}
}

// denyAccess leaves a child of ours open to nothing but being killed.
func denyAccess(t *testing.T, pid int) {
	t.Helper()
	h, err := windows.OpenProcess(windows.WRITE_DAC|windows.READ_CONTROL, false, uint32(pid))
	rig.Must(t, err)
	defer windows.CloseHandle(h) //nolint:errcheck // the handle is ours
	terminateOnly, err := windows.SecurityDescriptorFromString("D:P(A;;0x1;;;WD)")
	rig.Must(t, err)
	rig.Must(t, windows.SetKernelObjectSecurity(h, windows.DACL_SECURITY_INFORMATION, terminateOnly))

	// An elevated shell may hand down the privilege that overrides access lists.
	var token windows.Token
	rig.Must(t, windows.OpenProcessToken(windows.CurrentProcess(), windows.TOKEN_ADJUST_PRIVILEGES, &token))
	defer token.Close()
	disabled := windows.Tokenprivileges{PrivilegeCount: 1}
	rig.Must(t, windows.LookupPrivilegeValue(nil, windows.StringToUTF16Ptr("SeDebugPrivilege"), &disabled.Privileges[0].Luid))
	rig.Must(t, windows.AdjustTokenPrivileges(token, false, &disabled, 0, nil, nil))
}
