package plain

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// A writer makes a program's record at path.
type writer func(t *testing.T, path string, owner rig.Identity)

func writePrime(t *testing.T, path string, owner rig.Identity) {
	suite.Put(t, filepath.Join(path, "owner.json"), string(rig.Record(owner, time.Now())))
}

func writeEntire(t *testing.T, path string, owner rig.Identity) {
	suite.Put(t, path, suite.EntireState("active", owner, suite.Hostname(t), ""))
}

func writePID(t *testing.T, path string, owner rig.Identity) {
	suite.Put(t, path, suite.PIDLine(owner))
}

// The rig fails any output that shows the secrets in these records.
func TestPresets(t *testing.T) {
	t.Parallel()
	// Cases spend most of their time in a grace, so more of them run at once than
	// t.Parallel would allow.
	var group sync.WaitGroup
	defer group.Wait()
	slots := make(chan struct{}, 12)
	for _, preset := range sampledPresets(t) {
		s := suite.LoadSample(t, preset)
		for _, c := range s.Cases {
			slots <- struct{}{}
			group.Go(func() {
				defer func() { <-slots }()
				t.Run(preset, func(t *testing.T) { checkPreset(t, preset, s.With(c), c) })
			})
		}
	}
}

func checkPreset(t *testing.T, preset string, s suite.Sample, c suite.SampleCase) {
	m, owner, dead := newSampleMachine(t, c.Env...), rig.StartOwner(t), rig.DeadOwner(t)
	cli, args := m.Cli, strings.Fields(c.Source)
	wantOwnerRead(t, m, preset, s, owner.Identity)
	var records, neighbours, companions []string
	for _, dir := range c.In {
		records = append(records, m.Place(s, dir, s.Name, owner.Identity))
		neighbours = append(neighbours, m.PlaceNeighbours(s, dir, dead)...)
		companions = append(companions, m.PlaceCompanions(s, dir, owner.Identity)...)
	}
	for _, path := range neighbours {
		defer rig.Untouched(t, path)()
	}
	action, story := rig.Reclaimed, suite.ReclaimedExited
	if s.Reports {
		action, story = rig.Stale, staleExited
		for _, path := range records {
			defer rig.Untouched(t, filepath.Dir(path))()
		}
	}

	w := cli.Watch(args...)
	rows := cli.Rows(args...)
	for _, path := range records {
		if row := rows[path]; row.Verdict != "alive" || row.Source != preset || row.PID != owner.PID {
			t.Fatalf("want %s alive, with %s and pid %d, got %+v", path, preset, owner.PID, row)
		}
	}
	if len(rows) != len(records) {
		t.Errorf("want only %q, got %+v", records, rows)
	}
	cli.Status(args...).Exits(0)
	if explained := records[0]; s.Query == "" {
		if strings.Contains(c.Source, "=") && (s.Name == "lock" || filepath.Ext(s.Name) == ".lock") {
			explained = preset + "=" + explained // Neither its name nor its place gives its format away.
		}
		suite.WantText(t, cli.Explain(explained).Exits(0).Stdout, " "+preset+"\n", "alive", fmt.Sprint("pid ", owner.PID))
	}
	suite.WantKept(t, slices.Concat(records, companions)...)

	owner.Kill()
	for _, path := range records {
		if e := w.Expect(action, path); e.Lease.Source != preset || e.Process.PID != owner.PID || !maps.Equal(e.Lease.Fields, s.Fields) {
			t.Errorf("want %s, pid %d and the fields %v, got %v", preset, owner.PID, s.Fields, e)
		}
		if s.Query == "" && rig.Exists(path) != s.Reports {
			t.Errorf("%s exists: %v", path, !s.Reports)
		}
	}
	events := w.Stop()
	for _, path := range records {
		suite.WantStory(t, events, path, story)
		if s.Query != "" {
			if left := suite.OpenCodevDB(t, path, "").Column(s.Query); !slices.Equal(left, []string{"stays"}) {
				t.Errorf("the rows left are %q", left)
			}
		}
	}
	for _, path := range neighbours {
		suite.WantStory(t, events, path)
	}
	if left := slices.DeleteFunc(companions, func(path string) bool { return !rig.Exists(path) }); len(left) > 0 && !s.Reports {
		t.Errorf("these companions are left: %q", left)
	}
}

// wantOwnerRead checks that the preset reads all that the sample says of its owner.
// The verdicts cannot show that: the pid alone would give the same ones.
func wantOwnerRead(t *testing.T, m suite.SampleMachine, preset string, s suite.Sample, owner rig.Identity) {
	if s.Query != "" {
		return
	}
	format, err := formats.Preset(preset)
	rig.Must(t, err)
	r, _ := format.Decode(m.Fill(s.Name, owner), []byte(m.Fill(s.Text, owner)))
	for placeholder, got := range map[string]string{
		"{host}":      r.Owner.Host,
		"{boot}":      r.Owner.Boot,
		"{machine}":   r.Machine,
		"{namespace}": strings.Trim(r.Owner.Namespace, "pid:[]"),
		"{ticks}":     strings.TrimPrefix(r.Owner.Start.String(), "linux:"),
	} {
		want := ""
		if strings.Contains(s.Text, placeholder) || placeholder == "{ticks}" && strings.Contains(s.Text, "_start}") {
			want = m.Fill(placeholder, owner)
		}
		if got != want && (suite.OnLinux || placeholder != "{ticks}") {
			t.Errorf("%s was read as %q, want %q", placeholder, got, want)
		}
	}
}

// Neither a preset that has to be named nor a place that is overridden is looked at.
func TestPresetsNotAskedForDoNothing(t *testing.T) {
	t.Parallel()
	m, dead := newSampleMachine(t, "PRIME_AGENT_CODING_AGENT_DIR=~/a", "CLAUDE_TRANSCRIPT_ARCHIVE_DIR=~/b"), rig.DeadOwner(t)
	for _, preset := range sampledPresets(t) {
		if s := suite.LoadSample(t, preset); len(s.Cases) > 0 && (s.Named || preset == "prime-agent" || preset == "harmon") {
			m.Place(s, s.Cases[0].In[0], s.Name, dead)
		}
	}
	if listed := m.Cli.Run("config", "check").Exits(0).Stdout; strings.Contains(listed, " x11 ") {
		t.Fatal("x11 is a default source, so a sweep would reach outside the home")
	}
	defer rig.Untouched(t, m.Home)()
	defer rig.Untouched(t, m.Project)()
	if events := m.Cli.Sweep().Exits(0).Events(); len(events) > 0 {
		t.Errorf("want no event, got %v", events)
	}
}

func TestEntireFromAWorktree(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
	suite.Put(t, cli.Path(".git"), "gitdir: main/.git/worktrees/w\n")
	suite.Put(t, cli.Path("main/.git/worktrees/w/commondir"), "../..\n")
	want := map[string][]string{"active": {staleMissing}, "idle": {staleMissing}, "": {staleMissing}, "ended": nil}
	path := func(phase string) string { return cli.Path("main/.git/entire-sessions/s-" + phase + ".json") }
	for phase := range want {
		suite.Put(t, path(phase), suite.EntireState(phase, dead, suite.Hostname(t), ""))
	}
	defer rig.Untouched(t, cli.Path("main"))()
	events := cli.Sweep("entire").Exits(0).Events()
	for phase, story := range want {
		suite.WantStory(t, events, path(phase), story...)
	}
}

// sampledPresets leaves out those for locks that name nobody, which only a real owner can show.
func sampledPresets(t *testing.T) []string {
	return slices.DeleteFunc(formats.Presets(), func(name string) bool {
		format, err := formats.Preset(name)
		rig.Must(t, err)
		return format.LearnsOwners()
	})
}
