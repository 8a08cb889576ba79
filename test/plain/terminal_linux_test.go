package plain

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

var colourCode = regexp.MustCompile("\x1b\\[\\d+m")

func onTerminal(t *testing.T, cli *rig.CLI, args ...string) suite.Terminal {
	t.Helper()
	return suite.StartOnTerminal(t, cli.Command(suite.Judged(cli, args[0], args[1:]...)...))
}

func TestWatchOnATerminal(t *testing.T) {
	t.Parallel()
	dir, cli, owner := rig.NewFolder(t), rig.NewCLI(t), rig.StartOwner(t)
	rig.Must(t, os.Rename(dir.Take("session", owner.Identity).Path, filepath.Join(dir.Path, "a\x1b[2J\n\u009b\u202eb.lock")))
	term := onTerminal(t, cli, "watch", dir.Path)
	term.Await("watching 1 record ")
	owner.Kill()
	term.Await("reclaimed")
	rig.Must(t, term.Cmd.Process.Signal(os.Interrupt))
	text := colourCode.ReplaceAllString(term.End(), "")
	suite.WantText(t, text, dir.Path, `a\x1b[2J\n\u009b\u202eb.lock`, fmt.Sprint("owner ", owner.PID))
	if !regexp.MustCompile(`^(\d\d:\d\d:\d\d [ -zµ]+\n){3}$`).MatchString(text) {
		t.Error("want three lines of plain text, each after the time")
	}
}

func TestWatchSaysThatItFoundNothing(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	missing := cli.Path("missing")
	onTerminal(t, cli, "watch", missing).Await("found nothing to watch yet; waiting for " + missing)
}

func TestColour(t *testing.T) {
	t.Parallel()
	dir, cli := rig.NewFolder(t), rig.NewCLI(t)
	dir.Take("session", rig.DeadOwner(t))
	for setting, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		cli.Env = []string{setting}
		for _, line := range [][]string{{"status", dir.Path}, {"sweep", "--dry-run", dir.Path}} {
			if text := onTerminal(t, cli, line...).End(); strings.Contains(text, "\x1b") != want {
				t.Errorf("with %s, %s wrote %q", setting, line[0], text)
			}
		}
	}
}

func TestLongSweepShowsProgress(t *testing.T) {
	t.Parallel()
	dir := rig.NewFolder(t)
	guard := suite.TakeMany(dir, 3, rig.DeadOwner(t))[0].GuardPath()
	rig.Must(t, os.Mkdir(guard, 0o700))
	term := onTerminal(t, rig.NewCLI(t), "sweep", dir.Path)
	rig.Eventually(t, "a progress line", func() bool {
		rig.Must(t, os.Chtimes(guard, time.Now(), time.Now())) // as its holder would
		return strings.Contains(term.Text(), "\rsweeping: 2 reclaimed")
	})
	rig.Must(t, os.Remove(guard))
	if text := term.End(); !strings.HasSuffix(text, "3 reclaimed, 0 left in place\n") || regexp.MustCompile(`sweeping: \d+ reclaimed, \d+ left in place[^\r]`).MatchString(text) {
		t.Error("want the progress line wiped before other output, and a summary at the end")
	}
	dir.HoldsOnly()
}

func TestStatusOnATerminal(t *testing.T) {
	t.Parallel()
	dir, then := rig.NewFolder(t), time.Now().Add(-73*time.Hour-time.Minute)
	suite.TakeMany(dir, 2, rig.StartOwner(t).Identity)
	dir.Publish("old", rig.Record(rig.DeadOwner(t), then)).Backdate(then)
	dir.Publish("torn", []byte("{")).Backdate(then)
	text := colourCode.ReplaceAllString(onTerminal(t, rig.NewCLI(t), "status", dir.Path).End(), "")
	table, summary, _ := strings.Cut(text, "\n\n")
	suite.WantText(t, summary, "2 alive, 1 dead, 1 unknown")
	suite.WantText(t, table, " AGE ", " 3d01h ")
	columns := func(line string) (starts []int) {
		for _, span := range regexp.MustCompile(`\S+`).FindAllStringIndex(line, -1) {
			starts = append(starts, span[0])
		}
		return starts
	}
	rows := strings.Split(table, "\n")
	if len(rows) != 5 || slices.ContainsFunc(rows, func(row string) bool { return !slices.Equal(columns(row), columns(rows[0])) }) {
		t.Errorf("want four rows aligned under a header:\n%s", table)
	}
}
