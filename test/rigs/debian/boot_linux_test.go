//go:build rig

package debian

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// The tests of this file run in the guest, one for each boot. Each leaves records for the next.

func needGuest(t *testing.T) {
	t.Helper()
	line, _ := os.ReadFile("/proc/cmdline")
	if !slices.Contains(strings.Fields(string(line)), guestFlag) {
		rig.Lacking(t, "the machine that TestMachine boots (make test-guest)")
	}
}

func TestFirstBoot(t *testing.T) {
	needGuest(t)
	run(t, "systemctl", "start", "docker")
	importImages(t)
	t.Run("pid 1 of a dead container", pidOneFromHost)
	t.Run("side by side", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"compose with siblings": composeWithSiblings,
			"compose under init":    composeUnderInit,
			"devcontainer":          devcontainer,
			"packaged units":        packagedUnits,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})
	t.Run("before the ordered boot", beforeOrderedBoot)
	t.Run("before the reboot", beforeReboot)
}

func TestSecondBoot(t *testing.T) {
	needGuest(t)
	t.Run("the ordered boot", afterOrderedBoot)
	t.Run("removal of the package", removal)
	t.Run("a reused pid after the reboot", afterReboot)
	t.Run("compose after the reboot", composeAfterReboot)
	t.Run("before the power cut", beforePowerCut)
}

func TestThirdBoot(t *testing.T) {
	needGuest(t)
	t.Run("after the power cut", afterPowerCut)
	t.Run("podman with systemd", podmanWithSystemd) // Here no other container takes namespace numbers.
	t.Run("kubernetes", kubernetes)
}

const (
	rebootRecord = "/srv/reboot/daemon.pid"
	// reusedPID is higher than any that a boot reaches by itself.
	reusedPID = 500_000
)

// startAt starts a process with this pid, which lives until the machine goes down.
func startAt(t *testing.T, pid int) {
	t.Helper()
	// At real-time priority on the one CPU, nothing else forks between these two steps.
	const script = `echo $0 >/proc/sys/kernel/ns_last_pid; sleep infinity >/dev/null 2>&1 & echo $!`
	if got := run(t, "chrt", "--reset-on-fork", "--fifo", "1", "sh", "-c", script, strconv.Itoa(pid-1)); got != strconv.Itoa(pid) {
		t.Fatalf("the process has pid %s, want %d", got, pid)
	}
}

func setKernel(t *testing.T, name string, value int) {
	t.Helper()
	rig.Must(t, os.WriteFile("/proc/sys/"+name, []byte(strconv.Itoa(value)), 0))
}

// create writes a new file, and sends none of it to the disk.
func create(t *testing.T, path, text string, size int64) {
	t.Helper()
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	rig.Must(t, err)
	defer file.Close()
	if size > 0 {
		rig.Must(t, file.Truncate(size))
	}
	_, err = file.WriteString(text)
	rig.Must(t, err)
}

// note runs a sidecar until it has noted the owner of a pid file.
func note(t *testing.T, path string, pid int) {
	t.Helper()
	start := startOf(t, pid)
	w := withLastingState(t).Watch("pidfile=" + path)
	if !within(reactionLimit, func() bool { return noted(path, lastingNotes, start) && synced(lastingNotes) }) {
		t.Errorf("no note on %s has reached the disk", path)
	}
	w.Kill()
}

const lastingNotes = "/srv/state/leasereap/notes"

// withLastingState has a state folder that outlasts the boot.
func withLastingState(t *testing.T) *rig.CLI {
	cli := rig.NewCLI(t)
	cli.Env = []string{"XDG_STATE_HOME=/srv/state"}
	return cli
}

// synced reports whether no file in a folder waits to be written to the disk.
func synced(folder string) bool {
	files, _ := filepath.Glob(folder + "/*")
	return !slices.ContainsFunc(files, func(path string) bool {
		file, err := os.Open(path)
		if err != nil {
			return true
		}
		defer file.Close()
		var pages unix.Cachestat_t
		err = unix.Cachestat(uint(file.Fd()), &unix.CachestatRange{}, &pages, 0)
		return err != nil || pages.Dirty+pages.Writeback > 0
	})
}

func beforeReboot(t *testing.T) {
	startAt(t, reusedPID)
	create(t, rebootRecord, fmt.Sprintln(reusedPID), 0)
	note(t, rebootRecord, reusedPID)
}

func afterReboot(t *testing.T) {
	startAt(t, reusedPID)
	info, err := os.Stat(rebootRecord)
	rig.Must(t, err)
	t.Logf("the pid is in use again %v after the record's write", time.Since(info.ModTime()).Round(time.Second))
	wantSwept(t, "pidfile="+rebootRecord, rebootRecord, rig.Reclaimed+" rebooted")
}

func wantSwept(t *testing.T, source, path, want string) {
	t.Helper()
	got := withLastingState(t).Sweep(source).Exits(0).Events().About(path)
	if kept := strings.HasPrefix(want, rig.Unknown); !slices.Equal(got, []string{want}) || rig.Exists(path) != kept {
		t.Errorf("%s: got %q, want %q; it exists: %t", path, got, want, rig.Exists(path))
	}
}

// cutRecords are written just before the power cut.
var cutRecords = []struct {
	format, path string
	size         int64 // A size that is set before the write reaches the journal, and the file comes back as NUL bytes.
	noted        bool
	want         string
}{
	{format: "rails", path: "/srv/cut/empty/server.pid", want: rig.Reclaimed + " rebooted"},
	{format: "rails", path: "/srv/cut/zeros/server.pid", size: 7, want: rig.Reclaimed + " rebooted"},
	{format: "prime-agent", path: "/srv/cut/leases/session.lock", want: rig.Reclaimed + " rebooted"},
	{format: "pidfile", path: "/srv/cut/noted/daemon.pid", noted: true, want: rig.Reclaimed + " rebooted"},
	{format: "pidfile", path: "/srv/cut/unnoted/daemon.pid", want: rig.Unknown + " unreadable"},
}

func recordFile(format, path string) string {
	if format == "prime-agent" {
		return filepath.Join(path, "owner.json")
	}
	return path
}

func beforePowerCut(t *testing.T) {
	// The kernel would write the data back after 30 s, which a slow run could reach.
	unix.Sync()
	setKernel(t, "vm/dirty_expire_centisecs", 3600*100)
	const pid = reusedPID + 1000
	startAt(t, pid)
	for _, r := range cutRecords {
		text := fmt.Sprintln(pid)
		if r.format == "prime-agent" {
			text = fmt.Sprintf(`{"version":1,"token":"t","pid":%d}`, pid)
		}
		create(t, recordFile(r.format, r.path), text, r.size)
		if r.noted {
			note(t, r.path, pid)
		}
	}
	// ext4 has one journal, so this commits the creation of every file, but not their data.
	create(t, "/srv/cut/last", "", 0)
	last, err := os.Open("/srv/cut/last")
	rig.Must(t, err)
	defer last.Close()
	rig.Must(t, last.Sync())
}

func afterPowerCut(t *testing.T) {
	for _, r := range cutRecords {
		text, err := os.ReadFile(recordFile(r.format, r.path))
		rig.Must(t, err)
		if !bytes.Equal(text, make([]byte, r.size)) {
			t.Fatalf("%s came back as %q, want %d NUL bytes", r.path, text, r.size)
		}
		wantSwept(t, r.format+"="+filepath.Dir(r.path), r.path, r.want)
	}
}
