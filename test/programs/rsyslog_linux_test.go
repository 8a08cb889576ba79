//go:build rig

package programs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// The recipe runs unchanged, over a /var/log of the test's own.
func TestProgramRsyslogFollowsRotations(t *testing.T) {
	rig.Need(t, "rsyslogd")
	rig.Isolate(t, func() {
		const file, rounds, batch = "/var/log/leasereap/events.jsonl", 30, 10
		recipe, err := os.ReadFile("../../docs/recipes/rsyslog.conf")
		rig.Must(t, err)
		cli := privateMachine(t)
		rig.Mount(t, "tmpfs", "/var/log", "tmpfs", 0, "")
		dir := rig.NewFolder(t)
		sidecar := cli.Start("watch", "--pid-space", "shared", "--events", file, "--events-max-size", "16K", "--events-keep", "100", dir.Path)
		config := suite.Put(t, cli.Path("rsyslog.conf"), fmt.Sprintf("global(workDirectory=%q)\n%s", cli.Home, recipe))
		startProgram(t, cli, "rsyslogd", "-n", "-f", config, "-i", cli.Path("rsyslog.pid"))

		var received string
		await := func(action string, n int) {
			rig.Eventually(t, fmt.Sprintf("rsyslog to pass on %d of %s", n, action), func() bool {
				text, _ := os.ReadFile("/var/log/leasereap.log")
				received = string(text)
				return strings.Count(received, " "+action+" ") >= n
			})
		}
		await(rig.Started, 1)
		// A batch is smaller than a file: rsyslog cannot follow two rotations at once.
		for round := range rounds {
			owner := rig.StartOwner(t)
			for i := range batch {
				dir.Take(fmt.Sprint(round, "-", i), owner.Identity)
			}
			owner.Kill()
			await(rig.Reclaimed, (round+1)*batch)
		}
		rig.Must(t, sidecar.Signal(syscall.SIGTERM))
		sidecar.Wait().Exits(0)
		await(rig.Stopped, 1)

		events := readRotated(t, file)
		if n := events.Count(rig.Reclaimed, ""); n != rounds*batch {
			t.Errorf("%d reclaims, want %d", n, rounds*batch)
		}
		for _, e := range events {
			if !strings.Contains(received, "Z "+e.Event.ID+" "+e.Event.Action+" "+e.Message+"\n") {
				t.Errorf("rsyslog missed %v", e)
			}
		}
	})
}

// readRotated returns the events of a file that has been rotated several times.
func readRotated(t *testing.T, file string) (events rig.Events) {
	t.Helper()
	files, err := filepath.Glob(file + "*")
	if err != nil || len(files) < 5 {
		t.Errorf("want 5 event files or more, got %q, %v", files, err)
	}
	for _, name := range files {
		text, err := os.ReadFile(name)
		rig.Must(t, err)
		events = append(events, rig.ParseEvents(t, string(text))...)
	}
	return events
}
