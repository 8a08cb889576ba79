package plain

import (
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

const notCovered = "'leasereap watch' would leave it, as no source covers it; "

// explainedNext returns the text of explain's last row.
func explainedNext(t *testing.T, cli *rig.CLI, arg string) string {
	t.Helper()
	_, next, found := strings.Cut(cli.Explain(arg).Exits(0).Stdout, "\nnext ")
	if !found {
		t.Fatal("explain has no next row")
	}
	return strings.TrimSpace(next)
}

func wantExplainedNext(t *testing.T, cli *rig.CLI, arg, prefix string) {
	t.Helper()
	if next := explainedNext(t, cli, arg); !strings.HasPrefix(next, prefix) {
		t.Errorf("next is %q, want it to start with %q", next, prefix)
	}
}

func TestExplainNamesTheWatchThatWouldAct(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t).VouchingOnWindows(), rig.DeadOwner(t)
	dir, path := cli.Path("run"), suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(dead))
	folder := rig.NewFolder(t)
	lease := folder.Take("session", dead)

	wantExplainedNext(t, cli, path, notCovered+"'leasereap watch pidfile="+dir+"' would reclaim it")
	wantExplainedNext(t, cli, lease.Path, notCovered+"'leasereap watch "+folder.Path+"' would reclaim it")
	wantExplainedNext(t, cli, "prime-agent="+lease.Path, "'leasereap watch prime-agent="+folder.Path+"' would reclaim it")

	suite.Configure(t, cli, suite.Source("pidfile", "~/run"))
	wantExplainedNext(t, cli, path, "'leasereap watch' would reclaim it")
	wantExplainedNext(t, cli, "pidfile="+path, "'leasereap watch pidfile="+path+"' would reclaim it")

	// The commands do what explain said of them.
	cli.Sweep().Exits(0)
	lease.Intact()
	if rig.Exists(path) {
		t.Error("the configured source's record is still there")
	}
	cli.Sweep(folder.Path).Exits(0)
	folder.HoldsOnly()
}

func TestExplainSaysWhenTheConfiguredSourceCannotRead(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t).VouchingOnWindows(), rig.StartOwner(t)
	suite.Configure(t, cli, "[format.mine]\nkind = 'file'\nmatch = ['*.pid']\npid = { json = 'owner' }\n"+suite.Source("mine", "~/run"))
	path := suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(owner.Identity))
	cli.Run(suite.Judged(cli, "check", path)...).Exits(0)
	waiter := cli.Start(suite.Judged(cli, "wait", path)...)
	owner.Kill()
	waiter.Wait().Exits(0)
	cli.Run(suite.Judged(cli, "check", path)...).Exits(1)
	suite.WantText(t, explainedNext(t, cli, path), "'leasereap watch' uses the source mine, which cannot read it", "and would leave it",
		"; 'leasereap watch pidfile="+cli.Path("run")+"' would reclaim it")

	// If no format can read it, the configured source's reading stands.
	suite.Put(t, path, "no pid here")
	wantExplainedNext(t, cli, path, "'leasereap watch' would leave it;")
}
