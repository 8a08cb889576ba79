package plain

import (
	"bytes"
	"debug/elf"
	"os"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// Google Play's Termux starts every program as `linker64 PATH`. The C library's loader stands in for that.
func TestAcquireSkipsAShellThatTheLinkerStarted(t *testing.T) {
	shell, err := elf.Open("/bin/sh")
	rig.Must(t, err)
	defer shell.Close()
	if shell.Section(".interp") == nil {
		rig.Lacking(t, "a dynamically linked /bin/sh")
	}
	loader, err := shell.Section(".interp").Data()
	rig.Must(t, err)
	code, err := os.ReadFile(string(bytes.TrimRight(loader, "\x00")))
	rig.Must(t, err)
	cli, _, path := suite.NewLeasePath(t)
	suite.Put(t, cli.Path("linker64"), string(code))
	rig.Must(t, os.Chmod(cli.Path("linker64"), 0o755))

	agent := suite.StartAgent(t, cli, cli.Path("linker64"), "/bin/sh", "-c", `"$@"; exit`, "sh", rig.Binary(t), "acquire", path)
	suite.WantClaim(t, path, agent.Pid)
}
