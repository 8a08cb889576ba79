package plain

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// oneOfEach makes a folder with a lease for each verdict, and returns what
// status should say of them. A live owner's reason is left open.
func oneOfEach(t *testing.T) (rig.Folder, []rig.Row) {
	t.Helper()
	dir, live, dead := rig.NewFolder(t), rig.StartOwner(t), rig.DeadOwner(t)
	torn := dir.Publish("torn", []byte(`{"token":"`+rig.Secret))
	torn.Backdate(time.Now().Add(-time.Minute))
	return dir, []rig.Row{
		{Path: dir.Take("live", live.Identity).Path, PID: live.PID, Verdict: "alive"},
		{Path: dir.Take("dead", dead).Path, PID: dead.PID, Verdict: "dead", Reason: "owner-missing"},
		{Path: torn.Path, Verdict: "unknown", Reason: "unreadable"},
	}
}

func TestStatusJSON(t *testing.T) {
	t.Parallel()
	dir, rows := oneOfEach(t)
	defer rig.Untouched(t, dir.Path)()
	got := rig.NewCLI(t).Rows(dir.Path)
	if len(got) != len(rows) {
		t.Errorf("%d rows, want %d", len(got), len(rows))
	}
	for _, want := range rows {
		want.Source = "prime-agent"
		if want.Reason == "" {
			want.Reason = got[want.Path].Reason
		}
		if got[want.Path] != want {
			t.Errorf("got %+v, want %+v", got[want.Path], want)
		}
	}
}

func mentions(text string, row rig.Row) bool {
	return strings.Contains(text, row.Verdict) && strings.Contains(text, row.Reason) &&
		(row.PID == 0 || strings.Contains(text, strconv.Itoa(row.PID)))
}

func TestStatusTable(t *testing.T) {
	t.Parallel()
	dir, rows := oneOfEach(t)
	defer rig.Untouched(t, dir.Path)()
	table := rig.NewCLI(t).Status(dir.Path).Exits(0).Stdout
	for _, row := range rows {
		found := false
		for line := range strings.Lines(table) {
			found = found || strings.Contains(line, filepath.Base(row.Path)[:8]) && mentions(line, row)
		}
		if !found {
			t.Errorf("no line for %+v", row)
		}
	}
}

func TestExplain(t *testing.T) {
	t.Parallel()
	dir, rows := oneOfEach(t)
	defer rig.Untouched(t, dir.Path)()
	cli := rig.NewCLI(t)
	for _, row := range rows {
		if !mentions(cli.Explain(row.Path).Exits(0).Stdout, row) {
			t.Errorf("the explanation leaves out some of %+v", row)
		}
	}
	absent := dir.LeasePath("absent")
	if r := cli.Explain(absent).Exits(1); !strings.Contains(r.Stderr, filepath.Base(absent)) {
		t.Error("the error does not name the missing lease")
	}
}

func TestDryRun(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend string) {
		dir, first, second, cli := rig.NewFolder(t), rig.StartOwner(t), rig.StartOwner(t), suite.CLIOn(t, backend)
		missing := dir.Take("missing", rig.DeadOwner(t))
		killed, last := dir.Take("killed", first.Identity), dir.Take("last", second.Identity)
		defer rig.Untouched(t, dir.Path)()

		swept := cli.Sweep("--dry-run", dir.Path).Exits(0).Events()
		suite.WantStory(t, swept, missing.Path, "lease-stale owner-missing")
		suite.WantStory(t, swept, killed.Path)

		w := cli.Watch("--dry-run", dir.Path)
		first.Kill()
		w.Expect(rig.Stale, killed.Path)
		second.Kill()
		w.Expect(rig.Stale, last.Path)
		watched := w.Stop()
		suite.WantStory(t, watched, missing.Path, "lease-stale owner-missing")
		suite.WantStory(t, watched, killed.Path, "lease-stale owner-exited")
	})
}

func TestSources(t *testing.T) {
	t.Parallel()
	const usual, moved = ".prime/agent/session-leases", "my agent/session-leases"
	// HOME stands for the scratch home, which is also the working directory.
	for name, c := range map[string]struct{ arg, override, want string }{
		"no argument":         {"", "", usual},
		"format alone":        {"prime-agent", "", usual},
		"override":            {"", "HOME/my agent", moved},
		"override with tilde": {"", "~/my agent", moved},
		"bare folder":         {"HOME/" + moved, "", moved},
		"relative folder":     {moved, "", moved},
		"format and folder":   {"prime-agent=HOME/" + moved, "", moved},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
			leases := map[string]rig.Lease{}
			for _, place := range []string{usual, moved} {
				leases[place] = rig.MakeFolder(t, filepath.Join(cli.Home, place)).Take("session", dead)
			}
			var args []string
			if c.arg != "" {
				args = []string{strings.Replace(c.arg, "HOME", cli.Home, 1)}
			}
			if c.override != "" {
				cli.Env = []string{"PRIME_AGENT_CODING_AGENT_DIR=" + strings.Replace(c.override, "HOME", cli.Home, 1)}
			}
			w := cli.Watch(args...)
			w.Expect(rig.Reclaimed, leases[c.want].Path)
			w.Stop()
			for place, lease := range leases {
				if kept := rig.Exists(lease.Path); kept == (place == c.want) {
					t.Errorf("the lease in %s: kept = %v", place, kept)
				}
			}
		})
	}
}
