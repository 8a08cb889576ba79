package plain

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// overlap is two pidfile sources that both cover the folder ~/app/run.
type overlap struct {
	t   *testing.T
	cli *rig.CLI

	paths    [2]string
	later    bool // the folder appears after the start
	reversed bool // the second source is listed first
}

// eachOverlap runs test for each way in which two sources can meet.
func eachOverlap(t *testing.T, test func(t *testing.T, o overlap)) {
	t.Helper()
	for name, path := range map[string]string{"same path": "~/app/run", "glob": "~/ap*/run/*.pid", "link": "~/link"} {
		for _, later := range []bool{false, true} {
			for _, reversed := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s,later=%t,reversed=%t", name, later, reversed), func(t *testing.T) {
					t.Parallel()
					cli := rig.NewCLI(t)
					suite.PutLink(t, cli.Path("link"), "app/run")
					test(t, overlap{t, cli, [2]string{"~/app/run", path}, later, reversed})
				})
			}
		}
	}
}

// stage writes a dead record, which will be in the folder when that appears.
func (o overlap) stage(name string) string {
	o.t.Helper()
	return suite.Put(o.t, o.cli.Path("staged/run/"+name), suite.PIDLine(rig.DeadOwner(o.t)))
}

// watch gives each source one more line of config, and starts a sidecar.
func (o overlap) watch(first, second string) *rig.Watch {
	o.t.Helper()
	sources := []string{suite.Source("pidfile", o.paths[0], `name = "first"`, first), suite.Source("pidfile", o.paths[1], `name = "second"`, second)}
	if o.reversed {
		slices.Reverse(sources)
	}
	suite.Configure(o.t, o.cli, sources[0]+sources[1])
	appear := func() { rig.Must(o.t, os.Rename(o.cli.Path("staged"), o.cli.Path("app"))) }
	if o.later {
		defer appear()
	} else {
		appear()
	}
	return o.cli.Watch()
}

func (o overlap) path(name string) string { return o.cli.Path("app/run/" + name) }

// summaries is rig.Events.About for a record, by whichever path the events name it.
func (o overlap) summaries(events rig.Events, name string) []string {
	return slices.Concat(events.About(o.path(name)), events.About(o.cli.Path("link/"+name)))
}

func (o overlap) await(w *rig.Watch, name string) {
	o.t.Helper()
	rig.Eventually(o.t, "an event on "+name, func() bool { return len(o.summaries(w.Events(), name)) > 0 })
}

// catchUp has the sidecar deal with a new record that is past any grace.
func (o overlap) catchUp(w *rig.Watch) {
	o.t.Helper()
	rig.Must(o.t, os.Rename(suite.Backdate(o.t, o.stage("last.pid"), 2*time.Hour), o.path("last.pid")))
	o.await(w, "last.pid")
}

func (o overlap) wantEvents(events rig.Events, name string, want ...string) {
	o.t.Helper()
	if got := o.summaries(events, name); !slices.Equal(got, want) {
		o.t.Errorf("events on %s: got %q, want %q", name, got, want)
	}
}

func TestOverlappingSourcesOnlyReportIfOneDoes(t *testing.T) {
	t.Parallel()
	eachOverlap(t, func(t *testing.T, o overlap) {
		o.stage("a.pid")
		w := o.watch(`grace = "0s"`, `action = "report"`)
		o.await(w, "a.pid")
		o.catchUp(w)
		o.wantEvents(w.Stop(), "a.pid", staleMissing)
		o.wantEvents(o.cli.Sweep().Exits(0).Events(), "a.pid", staleMissing)
		suite.WantKept(t, o.path("a.pid"), o.path("last.pid"))
	})
}

func TestOverlappingSourcesWaitForTheLongestGrace(t *testing.T) {
	t.Parallel()
	eachOverlap(t, func(t *testing.T, o overlap) {
		o.stage("fresh.pid")
		suite.Backdate(t, o.stage("old.pid"), 2*time.Hour)
		w := o.watch(`grace = "0s"`, `grace = "1h"`)
		o.await(w, "old.pid")
		o.catchUp(w)
		events := slices.Concat(w.Stop(), o.cli.Sweep().Exits(0).Events())
		o.wantEvents(events, "old.pid", suite.ReclaimedMissing)
		o.wantEvents(events, "fresh.pid")
		suite.WantKept(t, o.path("fresh.pid"))
	})
}

func TestOverlappingSourcesEachRunTheirHookOnce(t *testing.T) {
	t.Parallel()
	eachOverlap(t, func(t *testing.T, o overlap) {
		// Each run of a hook leaves a file in that hook's folder.
		first, second := filepath.Dir(suite.Put(t, o.cli.Path("first/open"), "")), filepath.Dir(suite.Put(t, o.cli.Path("second/open"), ""))
		o.stage("a.pid")
		w := o.watch(suite.HookOf(suite.HelperCommand("queue="+first), ""), suite.HookOf(suite.HelperCommand("queue="+second), ""))
		o.await(w, "a.pid")
		rig.Eventually(t, "both hooks to run", func() bool { return len(signedIn(first)) > 0 && len(signedIn(second)) > 0 })
		o.wantEvents(w.Stop(), "a.pid", suite.ReclaimedMissing)
		if a, b := len(signedIn(first)), len(signedIn(second)); a != 1 || b != 1 {
			t.Errorf("the hooks ran %d and %d times, want once each", a, b)
		}
	})
}
