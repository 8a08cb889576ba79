package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/watcher/process"
)

const (
	noteAttribute = "user.leasereap.note"
	rebooted      = "lease-reclaimed rebooted"
	nextBoot      = "0b7e1c52-6f0a-4d3e-9c41-2a5d8e7f9b10"
)

func noteOn(path string) string {
	buf := make([]byte, 4096)
	n, _ := unix.Getxattr(path, noteAttribute, buf)
	return string(buf[:max(n, 0)])
}

func awaitNote(t *testing.T, path string) {
	t.Helper()
	if unix.Setxattr(rig.TempDir(t), noteAttribute, nil, 0) != nil {
		rig.Lacking(t, "extended attributes in the temporary folder")
	}
	rig.Eventually(t, "a note on "+path, func() bool { return noteOn(path) != "" })
}

// sweepIntoAttribute leaves a record's note in its attribute, as the first version with notes did on a host.
func sweepIntoAttribute(t *testing.T, cli *rig.CLI, path string) (note string) {
	t.Helper()
	cli.Sweep("pidfile=~/run").Exits(0)
	for _, file := range filedNotes(cli) {
		text, err := os.ReadFile(file)
		rig.Must(t, err)
		rig.Must(t, os.Remove(file))
		if unix.Setxattr(path, noteAttribute, text, 0) != nil {
			rig.Lacking(t, "extended attributes in the temporary folder")
		}
	}
	return noteOn(path)
}

// afterReboot is the same user on the same disk, with another boot id.
func afterReboot(cli *rig.CLI) *rig.CLI {
	next := *cli
	next.Sandbox.Boot = nextBoot
	return &next
}

// eachPlaceForNotes has a record that is noted in its attribute, and one in a file.
func eachPlaceForNotes(t *testing.T, test func(t *testing.T, mode os.FileMode)) {
	for name, mode := range map[string]os.FileMode{"attribute": 0o644, "file": 0o666} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Isolate(t, func() { test(t, mode) })
		})
	}
}

func putPID(t *testing.T, cli *rig.CLI, owner rig.Identity, mode os.FileMode) string {
	path := put(t, home(cli, "run/app.pid"), pidLine(owner))
	rig.Must(t, os.Chmod(path, mode))
	return path
}

// The stranger starts within the clock's margin, so its age proves nothing.
func TestNoteTellsAReusedPIDFromItsOwner(t *testing.T) {
	t.Parallel()
	eachPlaceForNotes(t, func(t *testing.T, mode os.FileMode) {
		cli, owner := rig.NewCLI(t), rig.StartOwnerAt(t, 5000, rig.Sandbox{})
		path := putPID(t, cli, owner.Identity, mode)
		cli.Watch("pidfile=~/run").Stop()
		owner.Kill()
		stranger := rig.StartOwnerAt(t, 5000, rig.Sandbox{})
		wantText(t, cli.Explain(path).Exits(0).Stdout, "dead (pid-reused)", "as the note on its owner shows", "leasereap saw pid 5000")
		wantReclaimed(t, cli.Sweep("pidfile=~/run").Exits(0).Events(), path, reclaimedReused)
		stranger.Do(rig.Ping)
		if left := filedNotes(cli); len(left) > 0 {
			t.Errorf("these notes are left: %q", left)
		}
	})
}

func TestNoteHoldsAcrossTimeNamespaces(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := putPID(t, cli, owner.Identity, 0o644)
	for _, offset := range []int{1000, 0, 77} {
		cli.Sandbox.BootOffset = offset
		wantStory(t, cli.Sweep("pidfile=~/run").Exits(0).Events(), path)
		awaitFiledNotes(t, cli, 1)
	}
}

// Here the owner itself lives on, as a process with the same pid and start would.
func TestScenario34NotedRecordAfterAReboot(t *testing.T) {
	t.Parallel()
	eachPlaceForNotes(t, func(t *testing.T, mode os.FileMode) {
		cli, owner := rig.NewCLI(t), rig.StartOwner(t)
		path := putPID(t, cli, owner.Identity, mode)
		cli.Sweep("pidfile=~/run").Exits(0)
		successor := put(t, home(cli, "run/successor.pid"), pidLine(owner.Identity))
		cli.Sweep("pidfile=~/run").Exits(0)
		put(t, successor, " "+pidLine(owner.Identity)) // its note is of an earlier version
		events := afterReboot(cli).Sweep("pidfile=~/run").Exits(0).Events()
		wantReclaimed(t, events, path, rebooted)
		wantStory(t, events, successor)
	})
}

func TestScenario13NoteHasTheBootThatTheRecordLacks(t *testing.T) {
	t.Parallel()
	cli, dir, owner := rig.NewCLI(t), rig.NewFolder(t), rig.StartOwner(t)
	noted := dir.Take("noted", owner.Identity)
	cli.Watch(dir.Path).Stop()
	unnoted := dir.Take("unnoted", owner.Identity)
	wantStory(t, afterReboot(cli).Watch(dir.Path).Stop(), noted.Path, rebooted)
	dir.HoldsOnly(unnoted)
}

// LXC and systemd-nspawn give each container a boot id of its own.
func TestContainersOwnBootIDIsNoReboot(t *testing.T) {
	t.Parallel()
	host, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := putPID(t, host, owner.Identity, 0o644)
	host.Sweep("pidfile=~/run").Exits(0)
	lxc := afterReboot(host)
	lxc.Sandbox.Container, lxc.PidSpace, lxc.Env = true, "", []string{"container=lxc"}
	wantStory(t, lxc.Sweep("pidfile=~/run").Exits(0).Events(), path, "lease-unknown other-namespace")
}

func TestScenario33RecordThatAPowerCutLeftBlank(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{"empty": "", "NUL": "\x00\x00\x00\x00\x00\x00"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, owner := rig.NewCLI(t), rig.StartOwner(t)
			noted := putPID(t, cli, owner.Identity, 0o644)
			cli.Sweep("pidfile=~/run").Exits(0)
			backdate(t, put(t, noted, content), time.Minute)
			known, placeholder := put(t, home(cli, "pids/server.pid"), content), put(t, home(cli, "run/empty.pid"), content)
			for _, path := range []string{known, placeholder} {
				backdate(t, path, 1000*24*time.Hour) // any program can set this time
			}
			held := filepath.Dir(put(t, home(cli, "leases/job/owner.json"), content)) // hold does not sync it at once
			for _, path := range []string{put(t, filepath.Join(held, "lock"), ""), filepath.Join(held, "owner.json"), held} {
				backdate(t, path, time.Minute)
			}
			sources := []string{"pidfile=~/run", "rails=~/pids", "leasereap=~/leases"}
			cli.Sweep(sources...).Exits(0)
			wantKept(t, noted, known, placeholder, held)

			// The files have to be older than the uptime of the next boot.
			time.Sleep(2 * time.Second)
			next := afterReboot(cli)
			var up unix.Timespec
			rig.Must(t, unix.ClockGettime(unix.CLOCK_BOOTTIME, &up))
			next.Sandbox.BootOffset, next.Sandbox.Container = -int(up.Sec), true // which has no drift
			next.PidSpace = ""
			wantRow(t, next, known, "unknown", sources...)
			next.PidSpace = "shared"
			events := next.Sweep(sources...).Exits(0).Events()
			wantReclaimed(t, events, noted, rebooted)
			wantReclaimed(t, events, known, rebooted)
			wantReclaimed(t, events, held, rebooted)
			wantStory(t, events, placeholder, unreadable)
		})
	}
}

func TestCommandsThatChangeNothingWriteNoNote(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := putPID(t, cli, owner.Identity, 0o644)
	rig.Must(t, os.Chmod(put(t, home(cli, "run/shared.pid"), pidLine(owner.Identity)), 0o666))
	defer rig.Untouched(t, cli.Home)()
	cli.Status("pidfile=~/run").Exits(0)
	cli.Explain(path).Exits(0)
	cli.Sweep("--dry-run", "pidfile=~/run").Exits(0)
	cli.Watch("--dry-run", "pidfile=~/run").Stop()
	if note := noteOn(path); note != "" {
		t.Errorf("it wrote %s", note)
	}
}

// Each of these would say "rebooted" of a live owner, if it were believed.
func TestNoteThatCannotBeTrustedIsNoNote(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root)
	edit := func(from, to string) func(*testing.T, string, string) {
		return func(t *testing.T, path, note string) {
			rig.Must(t, unix.Setxattr(path, noteAttribute, []byte(strings.Replace(note, from, to, 1)), 0))
		}
	}
	for name, spoil := range map[string]func(t *testing.T, path, note string){
		"cut short":                edit("}]}", ""),
		"a later version":          edit(`"version":1`, `"version":2`),
		"another record's":         edit(`"sum":"`, `"sum":"0`),
		"no owners":                edit(`"owners"`, `"others"`),
		"others may write":         func(t *testing.T, path, _ string) { rig.Must(t, os.Chmod(path, 0o646)) },
		"the group may write":      func(t *testing.T, path, _ string) { rig.Must(t, os.Chmod(path, 0o664)) },
		"on another user's record": func(t *testing.T, path, _ string) { rig.Must(t, os.Chown(path, rig.User, rig.User)) },
		"another user's file": func(t *testing.T, path, _ string) {
			rig.Must(t, os.Chmod(path, 0o666))
			cli := rig.NewCLI(t)
			cli.Home = filepath.Dir(filepath.Dir(path))
			cli.Sweep("pidfile=~/run").Exits(0)
			rig.Must(t, os.Chown(filedNotes(cli)[0], rig.User, rig.User))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, owner := rig.NewCLI(t), rig.StartOwner(t)
			path := putPID(t, cli, owner.Identity, 0o644)
			note := sweepIntoAttribute(t, cli, path)
			wantRow(t, afterReboot(cli), path, "dead", "pidfile=~/run")
			spoil(t, path, note)
			swept := afterReboot(cli).Sweep("pidfile=~/run").Exits(0)
			wantOutput(t, swept, "", "")
			wantKept(t, path)
		})
	}
}

func TestUnwritableStateFolderIsNoError(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	put(t, home(cli, "xdg_state_home"), "a file")
	wantGoesWith(t, cli, putPID(t, cli, owner.Identity, 0o666), owner.Kill, "pidfile=~/run")
}

// A note that the first version with notes wrote has to be understood for good.
func TestNoteOfVersion1(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := putPID(t, cli, owner.Identity, 0o644)
	_, sum, _ := strings.Cut(sweepIntoAttribute(t, cli, path), `"sum":"`)
	stored, err := os.ReadFile("testdata/v1/note.json")
	rig.Must(t, err)
	rig.Must(t, unix.Setxattr(path, noteAttribute, []byte(strings.Replace(string(stored), strings.Repeat("0", 32), sum[:32], 1)), 0))
	wantText(t, cli.Explain(path).Exits(0).Stdout, "dead (rebooted)", fmt.Sprint("pid 7, start linux:918273, boot ", nextBoot, ", namespace pid:[4026532201]"))
}

func TestNoteLeavesARecordOnAHostAsItIs(t *testing.T) {
	t.Parallel()
	needHost(t)
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := putPID(t, cli, owner.Identity, 0o644)
	link := putLink(t, home(cli, "profile/SingletonLock"), fmt.Sprint(hostname(t), "-", owner.PID))
	changeTimes := func() (times [2]unix.Timespec) {
		for i, path := range []string{path, filepath.Dir(link)} {
			var st unix.Stat_t
			rig.Must(t, unix.Stat(path, &st))
			times[i] = st.Ctim
		}
		return times
	}
	before := changeTimes()
	cli.Sweep("pidfile=~/run", "chromium=~/profile").Exits(0)
	awaitFiledNotes(t, cli, 2)
	if changeTimes() != before || noteOn(path) != "" || noteOn(filepath.Dir(link)) != "" {
		t.Error("a note has changed a record or its folder")
	}
}

func TestSandboxesOwnBootIDIsNoReboot(t *testing.T) {
	t.Parallel()
	needHost(t)
	host, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := putPID(t, host, owner.Identity, 0o644)
	host.Sweep("pidfile=~/run").Exits(0)
	sandbox := afterReboot(host)
	sandbox.Sandbox.Container, sandbox.PidSpace = true, ""
	wantStory(t, sandbox.Sweep("pidfile=~/run").Exits(0).Events(), path, otherNamespace)
}

func needHost(t *testing.T) {
	if here, _ := process.Here(); here.Contained {
		rig.Lacking(t, "a host's pid namespace")
	}
}
