//go:build rig

package test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

func TestProgramSystemdAcceptsTheUnits(t *testing.T) {
	rig.Need(t, "systemd-analyze", "man")
	for scope, flags := range map[string][]string{"--user": nil, "--system": {"--system"}} {
		cli := serviceCLI(t)
		program := putLink(t, home(cli, "a $b 5%/leasereap"), rig.Binary(t))
		put(t, home(cli, "man/man1/leasereap.1"), cli.Run("__manual").Exits(0).Stdout)
		for _, unit := range []string{
			cli.Run(append([]string{"service", "print"}, flags...)...).Exits(0).Stdout,
			awkwardService(cli, "systemd", program, flags...),
		} {
			verify := exec.Command("systemd-analyze", scope, "verify", put(t, home(cli, "units/leasereap.service"), unit))
			verify.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cli.Home, "XDG_RUNTIME_DIR=" + cli.Home, "MANPATH=" + home(cli, "man")}
			// A setting that it ignores is only a warning.
			if out, err := verify.CombinedOutput(); err != nil || len(out) > 0 {
				t.Errorf("%s: %v\n%s\n%s", scope, err, out, unit)
			}
		}
	}
}

func TestProgramManRendersThePage(t *testing.T) {
	rig.Need(t, "man")
	cli := rig.NewCLI(t)
	man := exec.Command("man", "--warnings", "-l", put(t, home(cli, "leasereap.1"), cli.Run("__manual").Exits(0).Stdout))
	man.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8", "MANWIDTH=80"}
	page := rig.StartJob(t, man).End().Exits(0)
	if page.Stderr != "" {
		t.Errorf("man warns:\n%s", page.Stderr)
	}
	wantText(t, page.Stdout, "leasereap watch", "leasereap service install", "--pid-space", "EXIT STATUS")
}
