package plain

import (
	"bytes"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// wantUnreadable checks that watch and sweep each report the paths once, touch
// none of them, and still serve the folder's other leases.
func wantUnreadable(t *testing.T, dir rig.Folder, paths []string) {
	t.Helper()
	for _, path := range paths {
		defer rig.Untouched(t, path)()
	}
	cli := rig.NewCLI(t)
	w := cli.Watch(dir.Path)
	for _, path := range paths {
		w.Expect(rig.Unknown, path)
	}
	suite.CatchUp(t, w, dir)
	watched := w.Stop()

	dead := dir.Take("dead", rig.DeadOwner(t))
	swept := cli.Sweep(dir.Path).Exits(0).Events()
	suite.WantStory(t, swept, dead.Path, suite.ReclaimedMissing)
	for _, path := range paths {
		suite.WantStory(t, watched, path, suite.Unreadable)
		suite.WantStory(t, swept, path, suite.Unreadable)
	}
}

func TestBadRecords(t *testing.T) {
	t.Parallel()
	dir, dead := rig.NewFolder(t), rig.DeadOwner(t)
	// Each is a dead owner's record but for one fault, so a lax reader would reclaim it.
	good := rig.Record(dead, time.Now())
	with := func(old, replacement string) []byte { return bytes.Replace(good, []byte(old), []byte(replacement), 1) }
	pid := fmt.Sprintf(`"pid": %d,`, dead.PID)
	var paths []string
	for name, record := range map[string][]byte{
		"empty":           nil,
		"torn":            good[:len(good)-10],
		"huge":            append(bytes.Repeat([]byte(" "), 4<<20), good...),
		"not JSON":        []byte("\x00\x1b[2J\xff" + rig.Secret),
		"unknown version": with(`"version": 1`, `"version": 99`),
		"no pid":          with(pid, ""),
		"pid 0":           with(pid, `"pid": 0,`),
		"pid -1":          with(pid, `"pid": -1,`),
		"pid 1.5":         with(pid, `"pid": 1.5,`),
		"pid 2^63":        with(pid, `"pid": 9223372036854775808,`),
	} {
		lease := dir.Publish(name, record)
		t.Log(name, "is", lease.Path)
		paths = append(paths, lease.Path)
	}
	bare := dir.LeasePath("no record")
	rig.Must(t, os.Mkdir(bare, 0o700))
	wantUnreadable(t, dir, append(paths, bare))
}

func TestSweepWaitsOutATornRecord(t *testing.T) {
	t.Parallel()
	dir, cli := rig.NewFolder(t), rig.NewCLI(t)
	lease := dir.Publish("session", []byte(`{"version":`))
	info, err := os.Stat(lease.RecordPath())
	rig.Must(t, err)
	events := cli.Sweep(dir.Path).Exits(0).Events()
	suite.WantStory(t, events, lease.Path, suite.Unreadable)
	for _, e := range events {
		if age := e.Timestamp.Sub(info.ModTime()); age < 2*time.Second {
			t.Errorf("reported a record that was only %v old", age)
		}
	}
	dir.HoldsOnly(lease)
}

func TestScenario31RecordFinishedInPlaceIsJudgedAgain(t *testing.T) {
	t.Parallel()
	for name, age := range map[string]time.Duration{"before its report": 0, "after its report": time.Minute} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Binary(t) // A build would age the record.
			dir := rig.NewFolder(t)
			lease := dir.Publish("session", nil)
			lease.Backdate(time.Now().Add(-age))
			w := rig.NewCLI(t).Vouching().Watch(dir.Path)
			if age > 0 {
				w.Expect(rig.Unknown, lease.Path)
			}
			rig.Must(t, os.WriteFile(lease.RecordPath(), rig.Record(rig.DeadOwner(t), time.Now()), 0o600))
			suite.WantFreed(t, w, dir, lease)
		})
	}
}
