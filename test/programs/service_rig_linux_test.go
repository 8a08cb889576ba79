//go:build rig

package programs

import (
	"os"
	"os/exec"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestProgramSystemdAcceptsTheUnits(t *testing.T) {
	rig.Need(t, "systemd-analyze", "man")
	for scope, flags := range map[string][]string{"--user": nil, "--system": {"--system"}} {
		cli := suite.ServiceCLI(t)
		program := suite.PutLink(t, cli.Path("a $b 5%/leasereap"), rig.Binary(t))
		suite.Put(t, cli.Path("man/man1/leasereap.1"), cli.Run("__manual").Exits(0).Stdout)
		for _, unit := range []string{
			cli.Run(append([]string{"service", "print"}, flags...)...).Exits(0).Stdout,
			suite.AwkwardService(cli, "systemd", program, flags...),
		} {
			verify := exec.Command("systemd-analyze", scope, "verify", suite.Put(t, cli.Path("units/leasereap.service"), unit))
			verify.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cli.Home, "XDG_RUNTIME_DIR=" + cli.Home, "MANPATH=" + cli.Path("man")}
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
	man := exec.Command("man", "--warnings", "-l", suite.Put(t, cli.Path("leasereap.1"), cli.Run("__manual").Exits(0).Stdout))
	man.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8", "MANWIDTH=80"}
	page := rig.StartJob(t, man).End().Exits(0)
	if page.Stderr != "" {
		t.Errorf("man warns:\n%s", page.Stderr)
	}
	suite.WantText(t, page.Stdout, "leasereap watch", "leasereap service install", "--pid-space", "EXIT STATUS")
}
