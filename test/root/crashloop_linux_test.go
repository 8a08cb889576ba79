//go:build rig

package root

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// crashLoop is one run of testdata/crashloop.c beside some sidecars.
type crashLoop struct {
	way, grace                     string
	sidecars, lanes, pause, rounds int
}

// With no grace, each exit wakes the sidecars and the restart together. With the
// default grace, the restart is timed to come just as that ends.
func TestChaosCrashLoop(t *testing.T) {
	rig.Need(t, "cc")
	rounds, err := strconv.Atoi(cmp.Or(os.Getenv("ROUNDS"), "2000"))
	rig.Must(t, err)
	program := filepath.Join(rig.TempDir(t), "crashloop")
	if out, err := exec.Command("cc", "-O2", "-static", "-Wall", "-Werror", "-o", program, "../testdata/crashloop.c").CombinedOutput(); err != nil {
		t.Fatalf("cc: %v\n%s", err, out)
	}
	for _, way := range []string{"flock", "in-place", "agentctl", "rename", "unlink", "symlink"} {
		for _, c := range []crashLoop{
			{way, `grace = "0s"`, 1, 4, 0, rounds},
			{way, `grace = "0s"`, 4, 4, 0, rounds},
			{way, "", 4, 50, 100_000, rounds / 10},
		} {
			t.Run(fmt.Sprintf("%s/%d sidecars/pause %d", way, c.sidecars, c.pause), func(t *testing.T) { c.run(t, program) })
		}
	}
}

func (c crashLoop) run(t *testing.T, program string) {
	cli := rig.NewCLI(t)
	dir, log := rig.MakeFolder(t, cli.Path("run")), cli.Path("events")
	format := cmp.Or(map[string]string{"agentctl": "agentctl", "symlink": "link"}[c.way], "pidfile")
	suite.Configure(t, cli, "[format.link]\nkind = 'symlink'\nmatch = ['*.pid']\npid = { link = '-(\\d+)$' }"+suite.Source(format, dir.Path, c.grace))
	for i := range c.sidecars {
		suite.WatchInto(t, cli, fmt.Sprint(log, i), "--events-max-size", "1G")
	}
	out, err := exec.Command(program, dir.Path, c.way, fmt.Sprint(c.lanes), fmt.Sprint(c.rounds/c.lanes), fmt.Sprint(c.pause)).Output()
	rig.Must(t, err)
	var got struct{ Rounds, Lost, Refused, Late int }
	rig.Must(t, json.Unmarshal(out, &got))
	mayRefuse := 0
	if c.sidecars > 1 && (c.way == "unlink" || c.way == "symlink") {
		// A record may be put back between an unlink and the exclusive create after it.
		mayRefuse = 1 + c.rounds/20_000
	}
	if got.Rounds != c.rounds/c.lanes*c.lanes || got.Lost > 0 || got.Refused > mayRefuse {
		t.Errorf("in %d rounds, %d live records were lost and %d starts refused", got.Rounds, got.Lost, got.Refused)
	}
	reclaims := 0
	for i := range c.sidecars {
		text, err := os.ReadFile(fmt.Sprint(log, i))
		rig.Must(t, err)
		for line := range strings.Lines(string(text)) {
			// A displaced record whose owner still lived would count as lost.
			if strings.Contains(line, rig.Failed) && !strings.Contains(line, `"successor-displaced"`) {
				t.Errorf("a sidecar complains: %s", line)
			}
		}
		reclaims += strings.Count(string(text), rig.Reclaimed)
	}
	rig.Eventually(t, "the last records to go", func() bool { return len(dir.Names()) == 0 })
	t.Logf("%d rounds, %d reclaims, %d refused; %d live records were put back while their owners looked", got.Rounds, reclaims, got.Refused, got.Late)
}
