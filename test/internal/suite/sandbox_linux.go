package suite

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// ShellOf runs scripts in the CLI's scratch environment.
func ShellOf(cli *rig.CLI) *rig.CLI {
	shell := *cli
	shell.Program = []string{"/bin/sh", "-c"}
	return &shell
}

// ClaimFormat is entire's layout, for a source that may remove.
const ClaimFormat = `[format.claim]
kind = "file"
match = ["*.json"]
pid = { json = "owner.pid" }
start = { json = "owner.start", unit = "linux-ticks" }
host = { json = "owner.host" }
boot = { json = "owner.boot" }
`

// Unshare gives an isolated test, and what it starts from now on, new namespaces.
func Unshare(t *testing.T, flags int) {
	t.Helper()
	runtime.LockOSThread() // For good: the namespaces are this thread's.
	rig.Must(t, unix.Unshare(flags))
}
