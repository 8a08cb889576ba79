package suite

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// TakeMany publishes n leases of one owner.
func TakeMany(dir rig.Folder, n int, owner rig.Identity) []rig.Lease {
	leases := make([]rig.Lease, n)
	for i := range leases {
		leases[i] = dir.Take(rand.Text(), owner)
	}
	return leases
}

// AwaitFree waits until the leases have lost their names.
func AwaitFree(t *testing.T, leases ...rig.Lease) {
	t.Helper()
	for _, l := range leases {
		rig.Eventually(t, l.Path+" to be free", func() bool { return !rig.Exists(l.Path) && !rig.Exists(l.GuardPath()) })
	}
}

// AwaitNoTombstones waits until every reclaim in the folder is finished.
func AwaitNoTombstones(t *testing.T, dir rig.Folder) {
	t.Helper()
	rig.Eventually(t, "the tombstones to go", func() bool { return len(dir.Tombstones()) == 0 })
}

// ReadLog parses an event file, and counts its lines that are torn.
func ReadLog(t *testing.T, path string) (events rig.Events, torn int) {
	t.Helper()
	text, err := os.ReadFile(path)
	if !errors.Is(err, os.ErrNotExist) {
		rig.Must(t, err)
	}
	for line := range strings.Lines(string(text)) {
		if strings.HasSuffix(line, "\n") && json.Valid([]byte(line)) {
			events = append(events, rig.ParseEvents(t, line)...)
		} else {
			torn++
		}
	}
	return events, torn
}

// AwaitLogged waits for an event in an event file.
func AwaitLogged(t *testing.T, log, action, path string) {
	t.Helper()
	rig.Eventually(t, action+" in "+log, func() bool {
		events, _ := ReadLog(t, log)
		return events.Count(action, path) > 0
	})
}

// WatchLine is the command line of a watch.
func WatchLine(cli *rig.CLI, args ...string) []string {
	if cli.PidSpace != "" {
		args = append(args, "--pid-space", cli.PidSpace)
	}
	return append([]string{"watch"}, args...)
}

// WatchInto starts a sidecar whose events go to a new file.
func WatchInto(t *testing.T, cli *rig.CLI, log string, args ...string) *rig.Job {
	t.Helper()
	job := cli.Start(WatchLine(cli, append(args, "--events", log)...)...)
	AwaitLogged(t, log, rig.Started, "")
	return job
}

// WantDelivered checks that these leases and no others were reported as
// reclaimed, each under one id of its own. It returns the ids by path.
func WantDelivered(t *testing.T, events rig.Events, leases []rig.Lease) map[string]string {
	t.Helper()
	ids, distinct := map[string]string{}, map[string]bool{}
	for _, e := range events.Matching(rig.Reclaimed, "") {
		if id, seen := ids[e.File.Path]; seen && id != e.Event.ID {
			t.Fatalf("%s has the ids %s and %s", e.File.Path, id, e.Event.ID)
		}
		ids[e.File.Path], distinct[e.Event.ID] = e.Event.ID, true
	}
	for _, l := range leases {
		if ids[l.Path] == "" {
			t.Fatalf("no event for %s; %d of %d came", l.Path, len(ids), len(leases))
		}
	}
	if len(ids) != len(leases) || len(distinct) != len(leases) {
		t.Errorf("%d paths and %d ids for %d reclaims", len(ids), len(distinct), len(leases))
	}
	return ids
}

// WantIDsOf checks that each tombstone's event came with the id in its name.
func WantIDsOf(t *testing.T, tombstones []string, ids map[string]string) {
	t.Helper()
	if len(tombstones) == 0 {
		t.Error("no event had to wait in a tombstone")
	}
	delivered := map[string]bool{}
	for _, id := range ids {
		delivered["."+id] = true
	}
	for _, name := range tombstones {
		if !delivered[filepath.Ext(name)] {
			t.Fatalf("no event has the id of %s", name)
		}
	}
}
