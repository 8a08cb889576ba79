package root

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
	"github.com/leasereap/leasereap/watcher/process"
)

// afterReboot is the same user on the same disk, with another boot id.
func afterReboot(cli *rig.CLI) *rig.CLI {
	next := *cli
	next.Sandbox.Boot = suite.NextBoot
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

// The stranger starts within the clock's margin, so its age proves nothing.
func TestNoteTellsAReusedPIDFromItsOwner(t *testing.T) {
	t.Parallel()
	eachPlaceForNotes(t, func(t *testing.T, mode os.FileMode) {
		cli, owner := rig.NewCLI(t), rig.StartOwnerAt(t, 5000, rig.Sandbox{})
		path := suite.PutPID(t, cli, owner.Identity, mode)
		cli.Watch("pidfile=~/run").Stop()
		owner.Kill()
		stranger := rig.StartOwnerAt(t, 5000, rig.Sandbox{})
		suite.WantText(t, cli.Explain(path).Exits(0).Stdout, "dead (pid-reused)", "as the note on its owner shows", "leasereap saw pid 5000")
		suite.WantReclaimed(t, cli.Sweep("pidfile=~/run").Exits(0).Events(), path, suite.ReclaimedReused)
		stranger.Do(rig.Ping)
		if left := suite.FiledNotes(cli); len(left) > 0 {
			t.Errorf("these notes are left: %q", left)
		}
	})
}

func TestNoteHoldsAcrossTimeNamespaces(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := suite.PutPID(t, cli, owner.Identity, 0o644)
	for _, offset := range []int{1000, 0, 77} {
		cli.Sandbox.BootOffset = offset
		suite.WantStory(t, cli.Sweep("pidfile=~/run").Exits(0).Events(), path)
		suite.AwaitFiledNotes(t, cli, 1)
	}
}

// Here the owner itself lives on, as a process with the same pid and start would.
func TestScenario34NotedRecordAfterAReboot(t *testing.T) {
	t.Parallel()
	eachPlaceForNotes(t, func(t *testing.T, mode os.FileMode) {
		cli, owner := rig.NewCLI(t), rig.StartOwner(t)
		path := suite.PutPID(t, cli, owner.Identity, mode)
		cli.Sweep("pidfile=~/run").Exits(0)
		successor := suite.Put(t, cli.Path("run/successor.pid"), suite.PIDLine(owner.Identity))
		cli.Sweep("pidfile=~/run").Exits(0)
		suite.Put(t, successor, " "+suite.PIDLine(owner.Identity)) // its note is of an earlier version
		events := afterReboot(cli).Sweep("pidfile=~/run").Exits(0).Events()
		suite.WantReclaimed(t, events, path, suite.Rebooted)
		suite.WantStory(t, events, successor)
	})
}

func TestScenario13NoteHasTheBootThatTheRecordLacks(t *testing.T) {
	t.Parallel()
	cli, dir, owner := rig.NewCLI(t), rig.NewFolder(t), rig.StartOwner(t)
	noted := dir.Take("noted", owner.Identity)
	cli.Watch(dir.Path).Stop()
	unnoted := dir.Take("unnoted", owner.Identity)
	suite.WantStory(t, afterReboot(cli).Watch(dir.Path).Stop(), noted.Path, suite.Rebooted)
	dir.HoldsOnly(unnoted)
}

// LXC and systemd-nspawn give each container a boot id of its own.
func TestContainersOwnBootIDIsNoReboot(t *testing.T) {
	t.Parallel()
	host, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := suite.PutPID(t, host, owner.Identity, 0o644)
	host.Sweep("pidfile=~/run").Exits(0)
	lxc := afterReboot(host)
	lxc.Sandbox.Container, lxc.PidSpace, lxc.Env = true, "", []string{"container=lxc"}
	suite.WantStory(t, lxc.Sweep("pidfile=~/run").Exits(0).Events(), path, "lease-unknown other-namespace")
}

func TestScenario33RecordThatAPowerCutLeftBlank(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{"empty": "", "NUL": "\x00\x00\x00\x00\x00\x00"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, owner := rig.NewCLI(t), rig.StartOwner(t)
			noted := suite.PutPID(t, cli, owner.Identity, 0o644)
			cli.Sweep("pidfile=~/run").Exits(0)
			suite.Backdate(t, suite.Put(t, noted, content), time.Minute)
			known, placeholder := suite.Put(t, cli.Path("pids/server.pid"), content), suite.Put(t, cli.Path("run/empty.pid"), content)
			for _, path := range []string{known, placeholder} {
				suite.Backdate(t, path, 1000*24*time.Hour) // any program can set this time
			}
			held := filepath.Dir(suite.Put(t, cli.Path("leases/job/owner.json"), content)) // hold does not sync it at once
			for _, path := range []string{suite.Put(t, filepath.Join(held, "lock"), ""), filepath.Join(held, "owner.json"), held} {
				suite.Backdate(t, path, time.Minute)
			}
			sources := []string{"pidfile=~/run", "rails=~/pids", "leasereap=~/leases"}
			cli.Sweep(sources...).Exits(0)
			suite.WantKept(t, noted, known, placeholder, held)

			// The files have to be older than the uptime of the next boot.
			time.Sleep(2 * time.Second)
			next := afterReboot(cli)
			var up unix.Timespec
			rig.Must(t, unix.ClockGettime(unix.CLOCK_BOOTTIME, &up))
			next.Sandbox.BootOffset, next.Sandbox.Container = -int(up.Sec), true // which has no drift
			next.PidSpace = ""
			suite.WantRow(t, next, known, "unknown", sources...)
			next.PidSpace = "shared"
			events := next.Sweep(sources...).Exits(0).Events()
			suite.WantReclaimed(t, events, noted, suite.Rebooted)
			suite.WantReclaimed(t, events, known, suite.Rebooted)
			suite.WantReclaimed(t, events, held, suite.Rebooted)
			suite.WantStory(t, events, placeholder, suite.Unreadable)
		})
	}
}

// Each of these would say "rebooted" of a live owner, if it were believed.
func TestNoteThatCannotBeTrustedIsNoNote(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root)
	edit := func(from, to string) func(*testing.T, string, string) {
		return func(t *testing.T, path, note string) {
			rig.Must(t, unix.Setxattr(path, suite.NoteAttribute, []byte(strings.Replace(note, from, to, 1)), 0))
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
			rig.Must(t, os.Chown(suite.FiledNotes(cli)[0], rig.User, rig.User))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, owner := rig.NewCLI(t), rig.StartOwner(t)
			path := suite.PutPID(t, cli, owner.Identity, 0o644)
			note := suite.SweepIntoAttribute(t, cli, path)
			suite.WantRow(t, afterReboot(cli), path, "dead", "pidfile=~/run")
			spoil(t, path, note)
			swept := afterReboot(cli).Sweep("pidfile=~/run").Exits(0)
			suite.WantOutput(t, swept, "", "")
			suite.WantKept(t, path)
		})
	}
}

func TestNoteLeavesARecordOnAHostAsItIs(t *testing.T) {
	t.Parallel()
	needHost(t)
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := suite.PutPID(t, cli, owner.Identity, 0o644)
	link := suite.PutLink(t, cli.Path("profile/SingletonLock"), fmt.Sprint(suite.Hostname(t), "-", owner.PID))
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
	suite.AwaitFiledNotes(t, cli, 2)
	if changeTimes() != before || suite.NoteOn(path) != "" || suite.NoteOn(filepath.Dir(link)) != "" {
		t.Error("a note has changed a record or its folder")
	}
}

func TestSandboxesOwnBootIDIsNoReboot(t *testing.T) {
	t.Parallel()
	needHost(t)
	host, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := suite.PutPID(t, host, owner.Identity, 0o644)
	host.Sweep("pidfile=~/run").Exits(0)
	sandbox := afterReboot(host)
	sandbox.Sandbox.Container, sandbox.PidSpace = true, ""
	suite.WantStory(t, sandbox.Sweep("pidfile=~/run").Exits(0).Events(), path, suite.OtherNamespace)
}

func needHost(t *testing.T) {
	if here, _ := process.Here(); here.Contained {
		rig.Lacking(t, "a host's pid namespace")
	}
}
