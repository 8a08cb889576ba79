package process

import (
	"bufio"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestMountTablesShowWhoseProcASandboxHas(t *testing.T) {
	for script, want := range map[string]bool{
		"echo ready; read _": true,
		"mount -t proc proc /proc && echo ready && read _": false,
	} {
		sandbox := exec.Command("sh", "-c", script)
		sandbox.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
		input, _ := sandbox.StdinPipe()
		output, _ := sandbox.StdoutPipe()
		if err := sandbox.Start(); err != nil && os.Getenv("CI") != "true" {
			t.Skipf("needs root, to make a pid namespace: %v", err)
		} else if err != nil {
			t.Fatal(err)
		}
		if !bufio.NewScanner(output).Scan() {
			t.Fatalf("%q failed: %v", script, sandbox.Wait())
		}
		pids, _ := statusNumbers(sandbox.Process.Pid, "NStgid")
		if got := sharesProcWithOuterAncestor(sandbox.Process.Pid, len(pids)); got != want {
			t.Errorf("%q: got %v, want %v", script, got, want)
		}
		_ = input.Close()
		_ = sandbox.Wait()
	}
}
