//go:build unix

package suite

import (
	"os"
	"slices"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// AwkwardArgs mean something to a shell, to systemd, to XML or to Windows.
var AwkwardArgs = []string{`a b\`, `it's "so"`, "$HOME", "50%n", ";", "<a&b>", "`id`", "é"}

// ServiceCLI has no real service manager in reach: its PATH holds only scripts
// that append their command line to the file calls, and exit with $STATUS. Its
// launchctl knows no job.
func ServiceCLI(t *testing.T) *rig.CLI {
	t.Helper()
	cli := rig.NewCLI(t)
	cli.Env = []string{"PATH=" + cli.Path("bin"), "PREFIX=" + cli.Path("usr"), "USERNAME=o'<&>"}
	Put(t, cli.Path("recorder"), "#!/bin/sh\necho \"${0##*/} $*\" >>\"$HOME/calls\"\n[ $1 != print ] || exit 113\nexit ${STATUS:-0}\n")
	rig.Must(t, os.Chmod(cli.Path("recorder"), 0o755))
	for _, name := range []string{"systemctl", "launchctl", "sv", "schtasks"} {
		PutLink(t, cli.Path("bin/"+name), cli.Path("recorder"))
	}
	return cli
}

// AwkwardService prints a service whose arguments need quoting.
func AwkwardService(cli *rig.CLI, manager, program string, flags ...string) string {
	cli.Env = append(cli.Env, `HERMES_HOME=/it's <50%> "$so"`)
	line := slices.Concat([]string{"service", "print", "--manager", manager, "--program", program}, flags, []string{"--", "--events=e"}, AwkwardArgs)
	return cli.Run(line...).Exits(0).Stdout
}
