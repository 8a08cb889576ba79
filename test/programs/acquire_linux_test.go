package programs

import (
	"os"
	"slices"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestScenario29AcquireLooksPastShellsAndWrappers(t *testing.T) {
	t.Parallel()
	rig.Need(t, "sh", "env", "timeout")
	script := suite.Put(t, rig.NewCLI(t).Path("on-session-start"), "#!/bin/sh\n\"$@\"\nexit $?\n")
	rig.Must(t, os.Chmod(script, 0o755))
	for name, hook := range map[string][]string{
		"shell":    suite.InShell,
		"wrappers": append([]string{"env", "A=1", "timeout", "1m", "sh", "-c", `"$@"; exit $?`, "sh"}, suite.InShell...),
		"script":   {"timeout", "1m", script},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, dir, path := suite.NewLeasePath(t)
			agent := suite.StartAgent(t, cli, append(hook, rig.Binary(t), "acquire", path)...)
			suite.WantClaim(t, path, agent.Pid)
			cli.Run("check", path).Exits(0)

			// Now this test is the agent, and each call has a shell of its own.
			cli.Program = slices.Concat(hook, []string{rig.Binary(t)})
			cli.Run("release", path).Exits(suite.ExitBusy)
			agent.Kill()
			cli.Run("acquire", path).Exits(0)
			suite.WantClaim(t, path, os.Getpid())
			cli.Run("release", path).Exits(0)
			dir.HoldsOnly()
		})
	}
}
