package plain

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestEveryEventHasItsLabelsAndECSVersion(t *testing.T) {
	t.Parallel()
	dir, cli := rig.NewFolder(t), rig.NewCLI(t)
	dir.Take("session", rig.DeadOwner(t))
	events := cli.Watch("--events-label", "pod=web-1", "--events-label", "note=a=b, \"c\"\x1b", dir.Path).Stop()
	for _, e := range events {
		if want := map[string]string{"pod": "web-1", "note": "a=b, \"c\"\x1b"}; !maps.Equal(e.Labels, want) || e.ECS.Version == "" {
			t.Errorf("want the labels %q and an ecs.version in %v", want, e)
		}
	}
	if len(events) != 3 {
		t.Errorf("want a reclaim, a start and a stop, got %v", events)
	}
	for label, why := range map[string]string{"pod": "KEY=VALUE", "=x": "letters", "k8s.pod=x": "letters", "a=" + strings.Repeat("<", 200): "1024 bytes"} {
		suite.WantText(t, cli.Sweep("--events-label", label, dir.Path).Exits(2).Stderr, "--events-label", why)
	}
}

func TestWarningsHaveTheirPriorityInTheJournal(t *testing.T) {
	t.Parallel()
	dir, cli := rig.NewFolder(t), rig.NewCLI(t)
	journal, err := os.Create(cli.Path("journal"))
	rig.Must(t, err)
	defer journal.Close()
	var st syscall.Stat_t
	rig.Must(t, syscall.Fstat(int(journal.Fd()), &st))
	cli.Env = []string{fmt.Sprintf("JOURNAL_STREAM=%d:%d", st.Dev, st.Ino)}
	dir.Take("session", rig.DeadOwner(t))
	line := suite.Judged(cli, "sweep", "--dry-run", dir.Path, cli.Path("missing"))
	if r := cli.Run(line...).Exits(0); len(r.Events()) != 1 || !strings.HasPrefix(r.Stderr, "leasereap: ") {
		t.Errorf("output that does not go to the journal has changed: %+v", r)
	}
	for _, args := range [][]string{line, suite.Judged(cli, "sweep", dir.Path)} {
		cmd := cli.Command(args...)
		cmd.Stdout, cmd.Stderr = journal, journal
		rig.Must(t, cmd.Run())
	}
	text, err := os.ReadFile(journal.Name())
	rig.Must(t, err)
	suite.WantText(t, "\n"+string(text), "\n<4>leasereap: ", "\n<4>{", "}\n{")
}
