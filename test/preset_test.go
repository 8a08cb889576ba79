package test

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
)

// A writer makes a program's record at path.
type writer func(t *testing.T, path string, owner rig.Identity)

func writePrime(t *testing.T, path string, owner rig.Identity) {
	put(t, filepath.Join(path, "owner.json"), string(rig.Record(owner, time.Now())))
}

func entireState(phase string, owner rig.Identity, host, boot string) string {
	return fmt.Sprintf(`{"session_id":"s1","phase":%q,"last_prompt":"%sprompt","owner":{"pid":%d,"start":%q,"host":%q,"boot":%q}}`,
		phase, rig.Secret, owner.PID, nativeStart(owner), host, boot)
}

func writeEntire(t *testing.T, path string, owner rig.Identity) {
	put(t, path, entireState("active", owner, hostname(t), ""))
}

func writePID(t *testing.T, path string, owner rig.Identity) { put(t, path, pidLine(owner)) }

// The rig fails any output that shows the secrets in these records.
func TestPresets(t *testing.T) {
	t.Parallel()
	// Cases spend most of their time in a grace, so more of them run at once than
	// t.Parallel would allow.
	var group sync.WaitGroup
	defer group.Wait()
	slots := make(chan struct{}, 12)
	for _, preset := range formats.Presets() {
		s := loadSample(t, preset)
		for _, c := range s.Cases {
			slots <- struct{}{}
			group.Go(func() {
				defer func() { <-slots }()
				t.Run(preset, func(t *testing.T) { checkPreset(t, preset, s.with(c), c) })
			})
		}
	}
}

func checkPreset(t *testing.T, preset string, s sample, c sampleCase) {
	m, owner, dead := newSampleMachine(t, c.Env...), rig.StartOwner(t), rig.DeadOwner(t)
	cli, args := m.cli, strings.Fields(c.Source)
	wantOwnerRead(t, m, preset, s, owner.Identity)
	var records, neighbours, companions []string
	for _, dir := range c.In {
		records = append(records, m.place(s, dir, s.Name, owner.Identity))
		neighbours = append(neighbours, m.placeNeighbours(s, dir, dead)...)
		companions = append(companions, m.placeCompanions(s, dir, owner.Identity)...)
	}
	for _, path := range neighbours {
		defer rig.Untouched(t, path)()
	}
	action, story := rig.Reclaimed, reclaimedExited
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
		wantText(t, cli.Explain(explained).Exits(0).Stdout, " "+preset+"\n", "alive", fmt.Sprint("pid ", owner.PID))
	}
	wantKept(t, slices.Concat(records, companions)...)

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
		wantStory(t, events, path, story)
		if s.Query != "" {
			if left := openCodevDB(t, path, "").column(s.Query); !slices.Equal(left, []string{"stays"}) {
				t.Errorf("the rows left are %q", left)
			}
		}
	}
	for _, path := range neighbours {
		wantStory(t, events, path)
	}
	if left := slices.DeleteFunc(companions, func(path string) bool { return !rig.Exists(path) }); len(left) > 0 && !s.Reports {
		t.Errorf("these companions are left: %q", left)
	}
}

// wantOwnerRead checks that the preset reads all that the sample says of its owner.
// The verdicts cannot show that: the pid alone would give the same ones.
func wantOwnerRead(t *testing.T, m sampleMachine, preset string, s sample, owner rig.Identity) {
	if s.Query != "" {
		return
	}
	format, err := formats.Preset(preset)
	rig.Must(t, err)
	r, _ := format.Decode(m.fill(s.Name, owner), []byte(m.fill(s.Text, owner)))
	for placeholder, got := range map[string]string{
		"{host}":      r.Owner.Host,
		"{boot}":      r.Owner.Boot,
		"{machine}":   r.Machine,
		"{namespace}": strings.Trim(r.Owner.Namespace, "pid:[]"),
		"{ticks}":     strings.TrimPrefix(r.Owner.Start.String(), "linux:"),
	} {
		want := ""
		if strings.Contains(s.Text, placeholder) || placeholder == "{ticks}" && strings.Contains(s.Text, "_start}") {
			want = m.fill(placeholder, owner)
		}
		if got != want && (onLinux || placeholder != "{ticks}") {
			t.Errorf("%s was read as %q, want %q", placeholder, got, want)
		}
	}
}

// Neither a preset that has to be named nor a place that is overridden is looked at.
func TestPresetsNotAskedForDoNothing(t *testing.T) {
	t.Parallel()
	m, dead := newSampleMachine(t, "PRIME_AGENT_CODING_AGENT_DIR=~/a", "CLAUDE_TRANSCRIPT_ARCHIVE_DIR=~/b"), rig.DeadOwner(t)
	for _, preset := range formats.Presets() {
		if s := loadSample(t, preset); len(s.Cases) > 0 && (s.Named || preset == "prime-agent" || preset == "harmon") {
			m.place(s, s.Cases[0].In[0], s.Name, dead)
		}
	}
	if listed := m.cli.Run("config", "check").Exits(0).Stdout; strings.Contains(listed, " x11 ") {
		t.Fatal("x11 is a default source, so a sweep would reach outside the home")
	}
	defer rig.Untouched(t, m.home)()
	defer rig.Untouched(t, m.project)()
	if events := m.cli.Sweep().Exits(0).Events(); len(events) > 0 {
		t.Errorf("want no event, got %v", events)
	}
}

func TestEntireFromAWorktree(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
	put(t, home(cli, ".git"), "gitdir: main/.git/worktrees/w\n")
	put(t, home(cli, "main/.git/worktrees/w/commondir"), "../..\n")
	want := map[string][]string{"active": {staleMissing}, "idle": {staleMissing}, "": {staleMissing}, "ended": nil}
	path := func(phase string) string { return home(cli, "main/.git/entire-sessions/s-"+phase+".json") }
	for phase := range want {
		put(t, path(phase), entireState(phase, dead, hostname(t), ""))
	}
	defer rig.Untouched(t, cli.Home)()
	events := cli.Sweep("entire").Exits(0).Events()
	for phase, story := range want {
		wantStory(t, events, path(phase), story...)
	}
}
