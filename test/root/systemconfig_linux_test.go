package root

import (
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestRootReadsTheSystemConfig(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		const system = "/etc/leasereap/config.toml"
		cli, owner := rig.NewCLI(t), rig.StartOwner(t)
		rig.Binary(t)
		rig.Mount(t, "tmpfs", "/etc", "tmpfs", 0, "mode=755")
		record := suite.Put(t, cli.Path("run/app.pid"), suite.PIDLine(owner.Identity))
		suite.Put(t, system, suite.Source("pidfile", record, "name = 'of-the-system'"))
		wantIgnored := func(why string) {
			t.Helper()
			if r := cli.Status().Exits(0); strings.Contains(r.Stdout, record) || !strings.Contains(r.Stderr, "--config "+system) {
				t.Errorf("%s, status gives %+v", why, r)
			}
		}
		wantIgnored("with XDG_CONFIG_HOME")

		cli.Env = []string{"XDG_CONFIG_HOME="}
		suite.WantText(t, cli.Status().Exits(0).Stdout, "of-the-system")
		suite.WantText(t, cli.Explain(record).Exits(0).Stdout, "of-the-system")
		suite.WantText(t, cli.Run("config", "check").Exits(0).Stdout, system+" is valid")
		owner.Kill()
		suite.WantText(t, cli.Explain(record).Exits(0).Stdout, "leasereap free --config "+system)
		cli.Sweep().Exits(0)
		suite.WantKept(t, record)

		own := suite.Put(t, cli.Path(".config/leasereap/config.toml"), suite.Source("pidfile", "~/other"))
		wantIgnored("with a config of root's own")
		r := cli.Run("config", "check").Exits(0)
		suite.WantText(t, r.Stdout+r.Stderr, own+" is valid", "--config "+system)
	})
}
