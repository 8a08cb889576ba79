package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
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
	cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
	dir, path := home(cli, "run"), put(t, home(cli, "run/a.pid"), pidLine(dead))
	folder := rig.NewFolder(t)
	lease := folder.Take("session", dead)

	wantExplainedNext(t, cli, path, notCovered+"'leasereap watch pidfile="+dir+"' would reclaim it")
	wantExplainedNext(t, cli, lease.Path, notCovered+"'leasereap watch "+folder.Path+"' would reclaim it")
	wantExplainedNext(t, cli, "prime-agent="+lease.Path, "'leasereap watch prime-agent="+folder.Path+"' would reclaim it")

	configure(t, cli, source("pidfile", "~/run"))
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
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	configure(t, cli, "[format.mine]\nkind = 'file'\nmatch = ['*.pid']\npid = { json = 'owner' }\n"+source("mine", "~/run"))
	path := put(t, home(cli, "run/a.pid"), pidLine(owner.Identity))
	cli.Run(judged(cli, "check", path)...).Exits(0)
	waiter := cli.Start(judged(cli, "wait", path)...)
	owner.Kill()
	waiter.Wait().Exits(0)
	cli.Run(judged(cli, "check", path)...).Exits(1)
	wantText(t, explainedNext(t, cli, path), "'leasereap watch' uses the source mine, which cannot read it", "and would leave it",
		"; 'leasereap watch pidfile="+home(cli, "run")+"' would reclaim it")

	// If no format can read it, the configured source's reading stands.
	put(t, path, "no pid here")
	wantExplainedNext(t, cli, path, "'leasereap watch' would leave it;")
}

func TestExplainDoesNotMergeGuessedFormats(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	const format = "[format.%s]\nkind = 'file'\nmatch = ['*.claim']\npid = { line = 1 }\naction = '%s'\n"
	configure(t, cli, fmt.Sprintf(format+format, "first", "remove", "second", "report"))
	path := put(t, home(cli, "run/a.claim"), pidLine(rig.DeadOwner(t)))
	wantExplainedNext(t, cli, path, notCovered+"'leasereap watch first="+home(cli, "run")+"' would reclaim it")
}

func TestExplainFollowsAnOverlappingSourceThatOnlyReports(t *testing.T) {
	t.Parallel()
	removes, reports := source("pidfile", "~/run"), source("pidfile", "~/run/a.pid", `action = "report"`)
	for name, config := range map[string]string{"report first": reports + removes, "report last": removes + reports} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli := rig.NewCLI(t)
			configure(t, cli, config)
			path := put(t, home(cli, "run/a.pid"), pidLine(rig.DeadOwner(t)))
			if next := explainedNext(t, cli, path); strings.Contains(next, "reclaim it") || !strings.Contains(next, "report it") {
				t.Errorf("next is %q, want the record only reported", next)
			}
		})
	}
}
