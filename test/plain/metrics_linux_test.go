package plain

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// listeners lists the local addresses of a process's TCP sockets, as /proc
// spells them.
func listeners(t *testing.T, pid int) (addresses []string) {
	t.Helper()
	fds, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	rig.Must(t, err)
	for i, fd := range fds {
		fds[i], _ = os.Readlink(fd)
	}
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := os.ReadFile("/proc/net/" + table) // A kernel may lack IPv6.
		for line := range strings.Lines(string(text)) {
			if f := strings.Fields(line); slices.Contains(fds, "socket:["+f[9]+"]") {
				addresses = append(addresses, f[1])
			}
		}
	}
	return addresses
}

func awaitSamples(t *testing.T, url string, samples ...string) {
	t.Helper()
	for _, sample := range samples {
		rig.Eventually(t, sample, func() bool { return strings.Contains(suite.FetchOK(t, url+"metrics"), "\nleasereap_"+sample+"\n") })
	}
}

func TestMetricsAreOffOrOnLoopback(t *testing.T) {
	t.Parallel()
	dir, cli := rig.NewFolder(t), rig.NewCLI(t)
	if got := listeners(t, cli.Watch(dir.Path).PID()); len(got) != 0 {
		t.Errorf("unasked, it listens on %q", got)
	}
	for _, address := range []string{"0", ":0"} {
		got := listeners(t, cli.Watch("--metrics", address, dir.Path).PID())
		if len(got) == 0 || slices.ContainsFunc(got, func(a string) bool { return !strings.HasPrefix(a, "0100007F:") }) {
			t.Errorf("with %q it listens on %q, want 127.0.0.1 alone", address, got)
		}
	}
	suite.WantText(t, cli.Run("watch", "--metrics", "port", dir.Path).Exits(2).Stderr, "--metrics", "PORT")
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	dir, reported, cli, owner := rig.NewFolder(t), rig.NewFolder(t), rig.NewCLI(t), rig.StartOwner(t)
	suite.TakeMany(dir, 3, rig.StartOwner(t).Identity)
	suite.TakeMany(dir, 300, owner.Identity)
	suite.TakeMany(dir, 1, rig.DeadOwner(t))
	suite.TakeMany(reported, 2, rig.DeadOwner(t))
	dir.Publish("torn", []byte("{")).Backdate(time.Now().Add(-time.Hour))
	suite.Configure(t, cli, suite.Source("prime-agent", dir.Path, "name = 'mine'")+suite.Source("prime-agent", reported.Path, "action = 'report'"))
	w := cli.Watch("--metrics", "0")
	url := suite.MetricsURL(t, w)
	awaitSamples(t, url, `leases{verdict="alive"} 303`, `leases{verdict="dead"} 2`, `leases{verdict="unknown"} 1`,
		`reclaims_total{source="mine",reason="owner-missing"} 1`, `events_total{action="lease-stale"} 2`,
		`reclaims_total{source="mine",reason="owner-exited"} 0`,
		`backend{backend="`+w.Expect(rig.Started, "").Lease.Backend+`"} 1`, "event_backlog 0", "loop_up 1")

	w.Stall()
	owner.Kill()
	awaitSamples(t, url, `leases{verdict="alive"} 3`, `reclaims_total{source="mine",reason="owner-exited"} 300`,
		`events_total{action="lease-reclaimed"} 301`, "reclaim_latency_seconds_count 300", `reclaim_latency_seconds_bucket{le="+Inf"} 300`)
	if page := suite.FetchOK(t, url+"metrics"); !regexp.MustCompile(`\nleasereap_event_backlog [1-9]`).MatchString(page) {
		t.Errorf("no backlog behind a stalled reader:\n%s", page)
	}
	suite.WantText(t, suite.FetchOK(t, url+"healthz"), "ok")
	w.Resume()
	awaitSamples(t, url, "event_backlog 0")
}

func TestNotifyProtocol(t *testing.T) {
	t.Parallel()
	dir, cli := rig.NewFolder(t), rig.NewCLI(t)
	lease := dir.Take("session", rig.DeadOwner(t))
	socket, err := net.ListenPacket("unixgram", cli.Path("notify"))
	rig.Must(t, err)
	defer socket.Close()
	rig.Must(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
	await := func(state string) string {
		for buffer := make([]byte, 4096); ; {
			n, _, err := socket.ReadFrom(buffer)
			if err != nil {
				t.Fatalf("waiting for %s: %v", state, err)
			}
			if message := string(buffer[:n]); strings.Contains("\n"+message, "\n"+state) {
				return message
			}
		}
	}
	cli.Env = []string{"NOTIFY_SOCKET=" + socket.LocalAddr().String(), "WATCHDOG_USEC=100000"}
	job := cli.Start(suite.WatchLine(cli, "--metrics", "0", dir.Path)...)
	suite.WantText(t, await("READY=1"), "\nSTATUS=watching")
	if rig.Exists(lease.Path) {
		t.Error("ready before the first scan was done")
	}
	for range 3 {
		await("WATCHDOG=1")
	}
	url := regexp.MustCompile(`http://[\d.:]+/`).FindString(job.Stderr())
	awaitSamples(t, url, "config_last_reload_successful 1", `events_total{action="reload-failed"} 0`)
	suite.Configure(t, cli, "nonsense = 1")
	rig.Must(t, job.Signal(syscall.SIGHUP))
	suite.WantText(t, await("STATUS=reload failed"), "nonsense")
	awaitSamples(t, url, "config_last_reload_successful 0", `events_total{action="reload-failed"} 1`)
	suite.Configure(t, cli, "")
	rig.Must(t, job.Signal(syscall.SIGHUP))
	await("STATUS=watching")
	awaitSamples(t, url, "config_last_reload_successful 1")
	rig.Must(t, job.Signal(os.Interrupt))
	await("STOPPING=1")
	job.Wait().Exits(0)
}
