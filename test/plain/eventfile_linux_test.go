package plain

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestEventFileIsPrivateAndAppended(t *testing.T) {
	t.Parallel()
	dir, cli, dead := rig.NewFolder(t), rig.NewCLI(t), rig.DeadOwner(t)
	log := cli.Path("events")
	var leases []rig.Lease
	for range 2 {
		leases = append(leases, suite.TakeMany(dir, 2, dead)...)
		suite.WantOutput(t, cli.Sweep("--events", log, dir.Path).Exits(0), "", "")
	}
	events, torn := suite.ReadLog(t, log)
	suite.WantDelivered(t, events, leases)
	info, err := os.Stat(log)
	rig.Must(t, err)
	if info.Mode() != 0o600 || torn != 0 {
		t.Errorf("mode %v, and %d lines that are no event", info.Mode(), torn)
	}
}

func TestTornLastLineSpoilsNoEvent(t *testing.T) {
	t.Parallel()
	dir, cli := rig.NewFolder(t), rig.NewCLI(t)
	log, leases := suite.Put(t, cli.Path("events"), `{"@timestamp":"20`), suite.TakeMany(dir, 2, rig.DeadOwner(t))
	cli.Sweep("--events", log, dir.Path).Exits(0)
	events, torn := suite.ReadLog(t, log)
	suite.WantDelivered(t, events, leases)
	if torn != 1 {
		t.Errorf("%d torn lines, want the one that was there", torn)
	}
}

func TestLineTornByAnotherWriterSpoilsNoEvent(t *testing.T) {
	t.Parallel()
	dir, cli := rig.NewFolder(t), rig.NewCLI(t)
	log := cli.Path("events")
	suite.WatchInto(t, cli, log, dir.Path)
	other, err := os.OpenFile(log, os.O_WRONLY|os.O_APPEND, 0)
	rig.Must(t, err)
	defer other.Close()
	_, err = other.WriteString(`{"@timestamp":"20`)
	rig.Must(t, err)
	suite.AwaitLogged(t, log, rig.Reclaimed, dir.Take("session", rig.DeadOwner(t)).Path)
}

func TestEventFileRotation(t *testing.T) {
	t.Parallel()
	const reclaims, limit = 60, 8 << 10
	for _, keep := range []int{2, reclaims} {
		dir, cli := rig.NewFolder(t), rig.NewCLI(t)
		log, leases := cli.Path("events"), suite.TakeMany(dir, reclaims, rig.DeadOwner(t))
		cli.Sweep("--events", log, "--events-max-size", "8K", "--events-keep", fmt.Sprint(keep), dir.Path).Exits(0)
		older, err := filepath.Glob(log + ".*")
		rig.Must(t, err)
		if len(older) < 2 || len(older) > keep {
			t.Fatalf("asked to keep %d, it left %q", keep, older)
		}
		var all rig.Events
		for n := len(older); n >= 0; n-- {
			path := strings.TrimSuffix(fmt.Sprint(log, ".", n), ".0")
			info, err := os.Stat(path)
			rig.Must(t, err)
			events, torn := suite.ReadLog(t, path)
			all = append(all, events...)
			if info.Size() > limit || info.Mode() != 0o600 || torn != 0 {
				t.Errorf("%s has %d bytes, mode %v and %d torn lines", path, info.Size(), info.Mode(), torn)
			}
		}
		for i, e := range all {
			if want := reclaims - len(all) + 1 + i; e.Event.Sequence != want {
				t.Fatalf("keeping %d, the files have event %d in place of %d", keep, e.Event.Sequence, want)
			}
		}
		if keep == reclaims {
			suite.WantDelivered(t, all, leases)
		}
	}
}

func TestEventFileIsReopened(t *testing.T) {
	t.Parallel()
	dir, cli, dead := rig.NewFolder(t), rig.NewCLI(t), rig.DeadOwner(t)
	log := cli.Path("events")
	job := suite.WatchInto(t, cli, log, dir.Path)
	rig.Must(t, os.Rename(log, log+".old"))
	defer rig.Untouched(t, log+".old")()
	rig.Eventually(t, "SIGHUP to make the file again", func() bool {
		rig.Must(t, job.Signal(syscall.SIGHUP))
		return rig.Exists(log)
	})
	suite.AwaitLogged(t, log, rig.Reclaimed, dir.Take("after the signal", dead).Path)
	rig.Must(t, os.Remove(log))
	suite.AwaitLogged(t, log, rig.Reclaimed, dir.Take("with no signal", dead).Path)
}

func TestLongFieldIsCutToFitALine(t *testing.T) {
	t.Parallel()
	dir := rig.NewFolder(t)
	record := strings.Replace(string(rig.Record(rig.DeadOwner(t), time.Now())), `"w1"`, `"`+strings.Repeat(`é\u001b`, 5000)+`"`, 1)
	lease := dir.Publish("session", []byte(record))
	events := rig.NewCLI(t).Sweep(dir.Path).Exits(0).Events().Matching(rig.Reclaimed, lease.Path)
	if len(events) != 1 || !strings.HasSuffix(events[0].Lease.Fields["session_id"], "…") {
		t.Errorf("want one event with a cut field, got %v", events)
	}
}
