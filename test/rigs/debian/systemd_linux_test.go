//go:build rig

package debian

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// The tests of this file use the .deb, and its units under the guest's own systemd.

const (
	systemConfig = "/etc/leasereap/config.toml"
	systemDropIn = "/run/systemd/system/leasereap.service.d/test.conf"
	configText   = `[[source]]
format = "pidfile"
path = "/srv/pids"

[[source]]
format = "pidfile"
path = "/srv/hooked"
hook = { command = ["sh", "/payload/slow-hook.sh"], timeout = "1h" }
`
	userID = 1500
)

// unit is leasereap.service under one manager.
type unit struct {
	t *testing.T
	// command is systemctl, and journal selects the unit's entries.
	command, journal []string
}

func systemUnit(t *testing.T) unit {
	return unit{t, []string{"systemctl"}, []string{"_SYSTEMD_UNIT=leasereap.service"}}
}

func userUnit(t *testing.T) unit {
	return unit{t, []string{
		"setpriv", "--reuid=user", "--regid=user", "--clear-groups", "env", fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", userID), "systemctl", "--user",
	}, []string{"_SYSTEMD_USER_UNIT=leasereap.service"}}
}

func (u unit) systemctl(args ...string) string {
	u.t.Helper()
	return run(u.t, slices.Concat(u.command, args, []string{"leasereap.service"})...)
}

func (u unit) show(property string) string {
	u.t.Helper()
	return u.systemctl("show", "--value", "-p", property)
}

func (u unit) want(property, want string) {
	u.t.Helper()
	if got := u.show(property); got != want {
		u.t.Errorf("%s: %s is %q, want %q", u.journal, property, got, want)
	}
}

func (u unit) number(property string) int {
	u.t.Helper()
	return number(u.t, u.show(property))
}

func number(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(text)
	rig.Must(t, err)
	return n
}

// awaitEvent waits for an event in this boot's journal, at exactly this priority.
func (u unit) awaitEvent(priority, action, path string) rig.Event {
	u.t.Helper()
	var found rig.Events
	await(u.t, fmt.Sprintf("%s %s in the journal as %s", action, path, priority), func() bool {
		text := run(u.t, append([]string{"journalctl", "-b", "-a", "-o", "cat", "-p", priority + ".." + priority}, u.journal...)...)
		found = eventsAmong(u.t, slices.Collect(strings.Lines(text+"\n"))).Matching(action, path)
		return len(found) > 0
	})
	return found[0]
}

// startOwner starts a process and writes its pid file. Both are the user's.
func startOwner(t *testing.T, path string, uid int) (kill func()) {
	t.Helper()
	owner := exec.Command("setpriv", fmt.Sprint("--reuid=", uid), "sh", "-c",
		`mkdir -p "${0%/*}" && echo $$ >"$0.new" && mv "$0.new" "$0" && exec sleep infinity`, path)
	rig.Must(t, owner.Start())
	kill = func() {
		_ = owner.Process.Kill() // It may have been killed already.
		_ = owner.Wait()
	}
	t.Cleanup(kill)
	notes := map[int]string{0: "/root", userID: "/home/user"}[uid] + "/.local/state/leasereap/notes"
	await(t, "the note on "+path, func() bool { return noted(path, notes, startOf(t, owner.Process.Pid)) })
	return kill
}

func (u unit) wantFrees(path string, kill func()) {
	u.t.Helper()
	if !rig.Exists(path) {
		u.t.Fatalf("the live record %s was removed", path)
	}
	kill()
	if e := u.awaitEvent("info", rig.Reclaimed, path); e.Event.Reason != "owner-exited" || rig.Exists(path) {
		u.t.Errorf("got %s; the record exists: %t", e, rig.Exists(path))
	}
}

// packagedUnits leaves both units enabled.
func packagedUnits(t *testing.T) {
	write(t, systemConfig, configText)
	run(t, "dpkg", "-i", olderPackage)
	run(t, "useradd", "--create-home", "--uid", strconv.Itoa(userID), "user")
	run(t, "loginctl", "enable-linger", "user")
	run(t, "systemctl", "start", fmt.Sprint("user@", userID))
	for _, u := range []unit{systemUnit(t), userUnit(t)} {
		u.want("UnitFileState", "disabled")
		u.systemctl("enable", "--now")
	}
	t.Run("an upgrade", upgrade)
	t.Run("the user unit", func(t *testing.T) {
		const path = "/home/user/.pm2/pm2.pid" // of a default preset
		userUnit(t).wantFrees(path, startOwner(t, path, userID))
		asUser := slices.Concat(userUnit(t).command[:6], []string{"HOME=/home/user"})
		userUnit(t).wantStatus(path, append(asUser, "/usr/bin/leasereap", "service", "status")...)
	})
	t.Run("the system unit, and root's commands", rootCommands)
	t.Run("a reload with a bad config", badReload)
	t.Run("a stop with a running hook", stopWithHook)
	t.Run("a start with a bad config", badStart)
	t.Run("a busy port", busyPort)
}

func upgrade(t *testing.T) {
	units, before := []unit{systemUnit(t), userUnit(t)}, []int{}
	for _, u := range units {
		u.want("Description", olderDescription)
		before = append(before, u.number("MainPID"))
	}
	run(t, "dpkg", "-i", currentPackage)
	installed, err := os.Stat("/usr/bin/leasereap")
	rig.Must(t, err)
	for i, u := range units {
		if u.show("Description") == olderDescription {
			t.Errorf("%s: systemd still has the older unit", u.journal)
		}
		u.want("ActiveState", "active")
		pid := u.number("MainPID")
		if running, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pid)); err != nil || !os.SameFile(running, installed) {
			t.Errorf("%s: pid %d became %d, which does not run the new binary: %v", u.journal, before[i], pid, err)
		}
	}
}

func rootCommands(t *testing.T) {
	const path = "/srv/pids/daemon.pid"
	kill := startOwner(t, path, 0)
	for command, want := range map[string][]string{
		"status":          {"alive", path},
		"explain " + path: {"alive", "'leasereap watch' would leave it"},
		"config check":    {systemConfig, "/srv/pids"},
	} {
		got := run(t, append([]string{"/usr/bin/leasereap"}, strings.Fields(command)...)...)
		for _, text := range want {
			if !strings.Contains(got, text) {
				t.Errorf("%s does not say %q:\n%s", command, text, got)
			}
		}
	}
	systemUnit(t).wantFrees(path, kill)
	systemUnit(t).wantStatus(path, "/usr/bin/leasereap", "service", "status", "--system")
}

// wantStatus runs a `service status`, which must name the unit's process and the last reclaim.
func (u unit) wantStatus(reclaimed string, command ...string) {
	u.t.Helper()
	got := run(u.t, command...)
	if !strings.Contains(got, fmt.Sprint("running as pid ", u.number("MainPID"))) || !strings.Contains(got, "reclaimed "+filepath.Base(reclaimed)) {
		u.t.Errorf("%q says:\n%s", command, got)
	}
}

func badReload(t *testing.T) {
	u := systemUnit(t)
	failed := func() bool { return strings.Contains(u.show("StatusText"), "reload failed") }
	write(t, systemConfig, "no_such_key = 1\n")
	defer write(t, systemConfig, configText)
	u.systemctl("reload")
	if e := u.awaitEvent("err", "reload-failed", ""); !strings.Contains(e.String(), "no_such_key") {
		t.Errorf("the event does not name the mistake: %s", e)
	}
	await(t, "the failure in the unit's status", failed)
	const path = "/srv/pids/after-reload.pid" // The old config stays in force.
	u.wantFrees(path, startOwner(t, path, 0))

	write(t, "/srv/pids/torn.pid", "no pid")
	u.awaitEvent("warning", rig.Unknown, "/srv/pids/torn.pid")
	rig.Must(t, os.Remove("/srv/pids/torn.pid"))

	write(t, systemConfig, configText)
	u.systemctl("reload")
	await(t, "a good reload to clear the status", func() bool { return !failed() })
}

func stopWithHook(t *testing.T) {
	u := systemUnit(t)
	startOwner(t, "/srv/hooked/daemon.pid", 0)()
	await(t, "the hook", func() bool { return rig.Exists("/run/hook/pid") })
	u.systemctl("stop")
	if rig.Exists("/run/hook/terminated") {
		t.Error("the hook got SIGTERM")
	}
	took := time.Duration(u.number("InactiveEnterTimestampMonotonic")-u.number("ActiveExitTimestampMonotonic")) * time.Microsecond
	if took < 2*time.Second {
		t.Errorf("the unit stopped in %v, and the hook was promised 2 s", took)
	}
	u.want("Result", "success")
	pid := strings.TrimSpace(read(t, "/run/hook/pid"))
	await(t, "the end of the hook", func() bool { return !rig.Exists("/proc/" + pid) })
}

func badStart(t *testing.T) {
	u := systemUnit(t)
	write(t, systemConfig, "no_such_key = 1\n")
	defer write(t, systemConfig, configText)
	u.systemctl("start", "--no-block")
	await(t, "the unit to stay failed", func() bool { return u.show("SubState") == "failed" })
	u.want("ExecMainStatus", "2")
}

func busyPort(t *testing.T) {
	u := systemUnit(t)
	port, err := net.Listen("tcp", "127.0.0.1:9464")
	rig.Must(t, err)
	defer port.Close()
	write(t, systemDropIn, "[Service]\nExecStart=\nExecStart=/usr/bin/leasereap watch --metrics 9464\n")
	run(t, "systemctl", "daemon-reload")
	// The first try has to end the start job, or a service that waits for leasereap would wait for the port too.
	if exec.Command("systemctl", "start", "leasereap").Run() == nil {
		t.Fatal("the unit started on a busy port")
	}
	time.Sleep(15 * time.Second) // how long the port is busy at least
	await(t, "more restarts than systemd allows by default", func() bool {
		if u.show("SubState") == "failed" {
			t.Fatal("systemd has given up on the unit")
		}
		return u.number("NRestarts") > 5
	})
	rig.Must(t, port.Close())
	await(t, "the unit to start", func() bool { return u.show("ActiveState") == "active" })
}

// bootServers start at boot, and refuse to if their pid file exists. Only the first has the recipe's drop-in.
var bootServers = []string{"ordered", "unordered"}

func bootServer(t *testing.T, name string) *app {
	return &app{
		t: t, records: []record{{"pidfile", "/srv/pids/" + name + ".pid"}},
		notes: "/root/.local/state/leasereap/notes", output: &output{path: "/run/" + name + ".log"},
	}
}

func beforeOrderedBoot(t *testing.T) {
	for _, name := range bootServers {
		a := bootServer(t, name)
		write(t, "/etc/systemd/system/"+name+".service", fmt.Sprintf(
			"[Service]\nExecStart=/usr/local/bin/your-server own\nEnvironment=RECORDS=%s\nStandardOutput=append:%s\n"+
				"[Install]\nWantedBy=multi-user.target\n", list(a.records), a.output.path))
	}
	write(t, "/etc/systemd/system/ordered.service.d/wait-for-leasereap.conf", read(t, "/payload/recipes/wait-for-leasereap.conf"))
	run(t, "cp", "/payload/bin/your-server", "/usr/local/bin")
	run(t, append([]string{"systemctl", "enable", "--now"}, bootServers...)...)
	for _, name := range bootServers {
		a := bootServer(t, name)
		a.wantStarted()
		a.wantNoted()
	}
	// Otherwise it would free both files during the shutdown.
	systemUnit(t).systemctl("stop")
	// At the next boot, leasereap is always slower than a server that does not wait for it.
	write(t, "/etc/systemd/system/leasereap.service.d/slow.conf",
		"[Service]\nExecStartPre=sh -c 'until [ -s /run/unordered.log ]; do sleep 1; done'\n")
}

func afterOrderedBoot(t *testing.T) {
	if bootServer(t, "unordered").started() {
		t.Error("the server with no ordering found no stale pid file")
	}
	ordered := bootServer(t, "ordered")
	ordered.wantStarted()
	u := systemUnit(t)
	if e := u.awaitEvent("info", rig.Reclaimed, ordered.records[0].path); e.Event.Reason != "rebooted" {
		t.Errorf("got %s, want the reason rebooted", e)
	}
}

func removal(t *testing.T) {
	run(t, "systemctl", "start", fmt.Sprint("user@", userID)) // Lingering has begun that; this waits for it.
	units := []unit{systemUnit(t), userUnit(t)}
	var pids []string
	for _, u := range units {
		await(t, "the unit to start at boot", func() bool { return u.show("ActiveState") == "active" })
		pids = append(pids, u.show("MainPID"))
	}
	run(t, "dpkg", "-r", "leasereap")
	for i, u := range units {
		u.want("ActiveState", "inactive")
		u.want("LoadState", "not-found")
		if rig.Exists("/proc/" + pids[i]) {
			t.Errorf("%s: pid %s still runs", u.journal, pids[i])
		}
	}
	// The next boot needs none of them.
	run(t, append([]string{"systemctl", "disable", "--no-reload"}, bootServers...)...)
	run(t, "loginctl", "disable-linger", "user")
}
