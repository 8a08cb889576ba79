package plain

import (
	"encoding/xml"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

var kernel32 = windows.NewLazySystemDLL("kernel32.dll")

func init() {
	// It writes to this file whether its console has a window, and how many processes share that console.
	suite.HelperSteps["console"] = func(path string) error {
		var pids [16]uint32
		sharing, _, _ := kernel32.NewProc("GetConsoleProcessList").Call(uintptr(unsafe.Pointer(&pids)), uintptr(len(pids)))
		window, _, _ := kernel32.NewProc("GetConsoleWindow").Call()
		return os.WriteFile(path, fmt.Appendf(nil, "window %t, processes %d\n", window != 0, sharing), 0o600)
	}
}

// logonTask starts the task's command line as the task scheduler does, in a new console.
func logonTask(t *testing.T, cli *rig.CLI, change func(args []string) []string) *rig.Job {
	t.Helper()
	var task struct {
		Args string `xml:"Actions>Exec>Arguments"`
	}
	rig.Must(t, xml.Unmarshal([]byte(cli.Run("service", "print").Exits(0).Stdout), &task))
	args, err := windows.DecomposeCommandLine(task.Args)
	rig.Must(t, err)
	command := cli.Command(change(args)...)
	command.SysProcAttr = &windows.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW} // Wine has no display for one with a window
	return rig.StartJob(t, command)
}

// A hook shows whether leasereap has a console, as it would share that.
func TestServiceLogonTaskLeavesItsConsole(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func([]string) []string{
		"window false, processes 1\n": slices.Clone[[]string],
		"processes 2\n":               func(args []string) []string { return slices.Delete(args, 1, 3) }, // without the flag
	} {
		cli, dir := rig.NewCLI(t), rig.NewFolder(t)
		lease := dir.Take("session", rig.DeadOwner(t))
		suite.Configure(t, cli, suite.Source("prime-agent", dir.Path, "hook = { command = ['"+strings.Join(suite.HelperCommand("console="+cli.Path("console")), "', '")+"'] }"))
		job := logonTask(t, cli, change)
		var console []byte
		rig.Eventually(t, "the hook", func() bool {
			console, _ = os.ReadFile(cli.Path("console"))
			return len(console) > 0
		})
		job.Kill()
		if !strings.HasSuffix(string(console), want) || rig.Exists(lease.Path) {
			t.Errorf("the hook saw %q, want %q and the lease gone", console, want)
		}
	}
}

func TestServiceLogonTaskKeepsItsDiagnostics(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	logonTask(t, cli, func(args []string) []string { return append(args, "--config=absent.toml") }).Wait().Exits(2)
	log, err := os.ReadFile(cli.Path("localappdata/leasereap/leasereap.log"))
	rig.Must(t, err)
	suite.WantText(t, string(log), "absent.toml")
}
