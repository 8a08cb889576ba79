package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

func init() {
	HelperSteps["killPoint"] = func(spec string) error {
		var a KillPoint
		if err := json.Unmarshal([]byte(spec), &a); err != nil {
			return err
		}
		return a.run()
	}
}

// KillPoint traces a command, and kills it on entry to its Step'th system call on a
// descriptor under Folder. It prints that call, or nothing if the command ended first.
type KillPoint struct {
	Argv   []string
	Folder string
	Step   int
	Reads  bool // count the calls that change nothing too
}

// syscallInfo is the kernel's struct ptrace_syscall_info, at an entry.
type syscallInfo struct {
	op     uint8
	_      [23]byte
	number uint64
	args   [6]uint64
}

func (a KillPoint) run() error {
	runtime.LockOSThread() // A tracee belongs to one thread.
	cmd := exec.Command(a.Argv[0], a.Argv[1:]...)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Ptrace: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	pid := cmd.Process.Pid
	for started := false; ; started = true {
		var status unix.WaitStatus
		thread, err := unix.Wait4(-1, &status, unix.WALL, nil)
		if err == nil && !started {
			err = unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_EXITKILL)
		}
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return err
		case thread == pid && status.Exited() && status.ExitStatus() != 0:
			return fmt.Errorf("exit code %d", status.ExitStatus())
		case thread == pid && !status.Stopped():
			return nil
		case !status.Stopped():
			continue
		}
		sig := status.StopSignal()
		if sig == unix.SIGTRAP|0x80 {
			if call := a.describe(thread); call != "" {
				a.Step--
				if a.Step == 0 {
					fmt.Println(call)
					_ = cmd.Process.Kill()
				}
			}
		}
		if sig&^0x80 == unix.SIGTRAP || sig == unix.SIGSTOP {
			sig = 0 // These stops are the tracer's own.
		}
		_ = unix.PtraceSyscall(thread, int(sig)) // It may be dying.
	}
}

// describe names the call that a thread is entering, if it counts as a step.
func (a KillPoint) describe(thread int) string {
	var call syscallInfo
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(thread), unsafe.Sizeof(call), uintptr(unsafe.Pointer(&call)), 0, 0)
	if errno != 0 || call.op != unix.PTRACE_SYSCALL_INFO_ENTRY {
		return ""
	}
	name := map[uint64]string{
		unix.SYS_MKDIRAT: "mkdir", unix.SYS_WRITE: "write", unix.SYS_FSYNC: "fsync", unix.SYS_FLOCK: "flock",
		unix.SYS_RENAMEAT: "rename", unix.SYS_RENAMEAT2: "rename", unix.SYS_UNLINKAT: "unlink",
	}[call.number]
	switch {
	case call.number == unix.SYS_OPENAT && call.args[2]&unix.O_CREAT != 0:
		name = "create"
	case name == "" && !a.Reads:
		return ""
	case name == "":
		name = fmt.Sprint("call ", call.number)
	}
	if path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", thread, call.args[0])); strings.HasPrefix(path, a.Folder) {
		return name + " ." + strings.TrimPrefix(path, a.Folder)
	}
	return ""
}

// Trigger runs the killPoint in cli's environment, and returns what it prints.
func (a KillPoint) Trigger(t *testing.T, cli *rig.CLI) string {
	t.Helper()
	spec, err := json.Marshal(a)
	rig.Must(t, err)
	tracer := *cli
	tracer.Program = HelperCommand()
	return tracer.Run("killPoint=" + string(spec)).Exits(0).Stdout
}

// KillAtEachStep kills a reclaim at each of its system calls in turn, with or without those that only read.
func KillAtEachStep(t *testing.T, reads bool) {
	t.Helper()
	for _, name := range []string{"hold", "takeover", "acquire", "release"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var calls []string
			for step := 1; ; step++ {
				call := killAtStep(t, name, KillPoint{Step: step, Reads: reads})
				if call == "" {
					break
				}
				calls = append(calls, call)
			}
			WantText(t, strings.Join(calls, ""), "rename")
			t.Logf("killed at %d calls", len(calls))
		})
	}
}

func killAtStep(t *testing.T, operation string, a KillPoint) (call string) {
	t.Helper()
	cli, dir, path := NewLeasePath(t)
	line, endAgent := Holding(path), func() {}
	switch operation {
	case "takeover":
		LeaveDeadLease(t, cli, path)
	case "acquire", "release":
		agent := rig.StartOwner(t)
		line, endAgent = []string{operation, path, "--pid", fmt.Sprint(agent.PID)}, agent.Kill
		if operation == "release" {
			cli.Run("acquire", path, "--pid", fmt.Sprint(agent.PID)).Exits(0)
		}
	}
	a.Argv, a.Folder = append([]string{rig.Binary(t)}, line...), dir.Path
	call = a.Trigger(t, cli)
	endAgent()
	WantOutput(t, cli.Run(Awaiting(path, "say=in")...).Exits(0), "in\n", "")
	if rig.Exists(path) {
		t.Fatalf("after a kill at %s the next holder could not release", call)
	}
	return call
}
