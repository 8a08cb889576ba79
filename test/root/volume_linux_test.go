package root

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
	"github.com/leasereap/leasereap/watcher/process"
)

// These tests run containers that share a volume, with no flag and no config.

const containerEnded = "lease-reclaimed container-ended"

// volume has a place for each kind of record. Its folders come with their first record.
type volume struct {
	t    *testing.T
	path string
}

func newVolume(t *testing.T) volume { return volume{t, rig.TempDir(t)} }

func (v volume) in(name string) string { return filepath.Join(v.path, name) }

func (v volume) sources() []string {
	return []string{"pidfile=" + v.in("pids"), v.in("leases"), "chromium=" + v.in("profiles/*"), "openclaw-lease=" + v.in("state/openclaw.sqlite")}
}

// image is a fresh root: its home folder has no notes.
func image(t *testing.T, sandbox rig.Sandbox) *rig.CLI {
	cli := rig.NewCLI(t)
	sandbox.Container = true
	cli.Sandbox, cli.PidSpace = sandbox, ""
	return cli
}

// container is "leasereap run" with an application below it.
type container struct {
	*rig.Job
	volume
	cli  *rig.CLI
	app  rig.Identity // as it knows itself
	init int          // the pid that we know its pid 1 by
}

// start runs the steps in the application, which then stays.
func (v volume) start(cli *rig.CLI, steps ...string) container {
	v.t.Helper()
	app := suite.HelperCommand(slices.Concat(steps, []string{"tick", "identity", "stay"})...)
	c := container{volume: v, cli: cli}
	c.Job = cli.Start(suite.Around(suite.Judged(cli, "run", v.sources()...), append([]string{"spawn"}, app...)...)...)
	line := c.Line()
	if _, err := fmt.Sscan(line, &c.app.PID, &c.app.Fingerprint); err != nil {
		v.t.Fatalf("the application did not start: %s", c.Stderr())
	}
	c.init, c.app.Fingerprint = c.Pid, "proc:"+c.app.Fingerprint
	return c
}

// keepNumber keeps the container's namespace number from being used again.
func (c container) keepNumber() {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/pid", c.init))
	rig.Must(c.t, err)
	c.t.Cleanup(func() { namespace.Close() })
}

// exec runs leasereap in the container.
func (c container) exec(args ...string) rig.Result {
	c.t.Helper()
	rig.Need(c.t, "nsenter")
	cli, uid := *c.cli, fmt.Sprint(c.cli.Sandbox.UID)
	cli.Sandbox, cli.Program = rig.Sandbox{}, []string{"nsenter", "-t", fmt.Sprint(c.init), "-p", "-m", "-u", "-S", uid, "-G", uid, rig.Binary(c.t)}
	return cli.Run(args...)
}

func (c container) killApp() { c.kill(c.app.PID) }

// kill takes the pid that a process has in the container.
func (c container) kill(pid int) {
	nested, err := process.Nested()
	rig.Must(c.t, err)
	ours, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", c.init))
	for _, outer := range nested[pid] {
		if theirs, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", outer)); theirs == ours {
			rig.Must(c.t, unix.Kill(outer, unix.SIGKILL))
			return
		}
	}
	c.t.Fatalf("nothing in the container has the pid %d", pid)
}

func (c container) events() rig.Events { return rig.ParseEvents(c.t, c.Stderr()) }

// awaitAlive returns once a later command in the container calls so many records alive.
func (c container) awaitAlive(count int) {
	c.t.Helper()
	rig.Eventually(c.t, "the records to be alive", func() bool {
		return strings.Count(c.exec(append([]string{"status", "--json"}, c.sources()...)...).Stdout, `"verdict":"alive"`) == count
	})
}

// writeAll gives the application a record of each kind, and returns their paths.
func (c container) writeAll() []string {
	t := c.t
	row := suite.LoadSample(t, "openclaw-lease")
	row.Text = strings.ReplaceAll(row.Text, "{host}", c.cli.Sandbox.Host)
	paths := []string{
		suite.Put(t, c.in("pids/app.pid"), suite.PIDLine(c.app)),
		rig.MakeFolder(t, c.in("leases")).Take("session", c.app).Path,
		suite.PutLink(t, c.in("profiles/main/SingletonLock"), fmt.Sprint(c.cli.Sandbox.Host, "-", c.app.PID)),
		suite.SampleMachine{T: t, Cli: c.cli}.Place(row, c.in("state"), row.Name, c.app),
		c.in("leases/claimed"),
	}
	c.exec("acquire", paths[4], "--pid", fmt.Sprint(c.app.PID)).Exits(0)
	for _, path := range []string{paths[0], paths[1] + "/owner.json", filepath.Dir(paths[2]), filepath.Dir(paths[3]), paths[4] + "/owner.json"} {
		suite.AwaitNote(t, path)
	}
	return paths
}

func entrypoints() map[string]rig.Sandbox {
	return map[string]rig.Sandbox{"as pid 1": {Host: "first"}, "under an init": {Host: "first", InnerPID: 7, Init: "docker-init"}}
}

func TestOwnerThatDiesInAContainerIsFreed(t *testing.T) {
	t.Parallel()
	for name, sandbox := range entrypoints() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newVolume(t).start(image(t, sandbox))
			paths := c.writeAll()
			c.awaitAlive(len(paths))
			suite.WantText(t, c.exec("explain", paths[0]).Exits(0).Stdout, "alive", "as its note shows")
			c.killApp()
			rig.Eventually(t, "the events", func() bool { return strings.Count(c.Stderr(), rig.Reclaimed) == len(paths) })
			for _, path := range paths {
				suite.WantStory(t, c.events(), path, suite.ReclaimedExited)
			}
			rig.Eventually(t, "the notes to go", func() bool {
				return len(suite.FiledNotes(c.cli)) == 0 && suite.NoteOn(filepath.Dir(paths[2])) == "" && suite.NoteOn(filepath.Dir(paths[3])) == ""
			})
		})
	}
}

func TestScenario35ContainerIsMadeAgain(t *testing.T) {
	t.Parallel()
	for name, sandbox := range entrypoints() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v, onHost, inSibling := newVolume(t), rig.StartOwner(t), rig.StartOwnerIn(t, rig.Sandbox{Container: true, InnerPID: 7})
			others := []string{suite.Put(t, v.in("pids/sibling.pid"), suite.PIDLine(inSibling.Identity)), rig.MakeFolder(t, v.in("leases")).Take("host", onHost.Identity).Path}
			old := v.start(image(t, sandbox))
			old.keepNumber()
			others = append(others, suite.Put(t, v.in("pids/host.pid"), suite.PIDLine(onHost.Identity)))
			paths := old.writeAll()
			old.Kill()

			sandbox.Host = "second"
			cli := image(t, sandbox)
			suite.WantText(t, cli.Explain(paths[0]).Exits(0).Stdout, "dead (container-ended)", "as the note on its owner shows", "that container has ended")
			c := v.start(cli, "absent="+paths[0], "absent="+paths[1], "absent="+paths[2], "absent="+paths[4])
			rig.Eventually(t, "the events", func() bool { return strings.Count(c.Stderr(), rig.Reclaimed) == len(paths) })
			for _, path := range paths {
				suite.WantStory(t, c.events(), path, containerEnded)
			}
			if left := suite.OpenCodevDB(t, paths[3], "").Column("SELECT scope FROM state_leases"); !slices.Equal(left, []string{"stays"}) {
				t.Errorf("the rows left are %q", left)
			}
			suite.WantKept(t, others...)
		})
	}
}

// Each start has the pids of the last, and often its namespace's number.
func TestScenario17RestartsWithThePidFileOnAVolume(t *testing.T) {
	t.Parallel()
	v, onHost := newVolume(t), rig.StartOwner(t)
	path, hosts := v.in("pids/server.pid"), suite.Put(t, v.in("pids/host.pid"), suite.PIDLine(onHost.Identity))
	cli := image(t, rig.Sandbox{UID: rig.User})
	cli.Sandbox.Give(t, v.path)
	for range 4 {
		c := cli.Start("run", "pidfile="+v.in("pids"), "--", "sh", "-c", `set -C; echo $$ >"$0" && echo started && exec cat`, path)
		c.Line()
		suite.AwaitNote(t, path)
		c.Kill()
		suite.WantKept(t, path, hosts)
	}
}

func TestCommandThatDiesAsSoonAsItHasWritten(t *testing.T) {
	t.Parallel()
	for _, backend := range []string{"pidfd", "poll"} {
		v := newVolume(t)
		for range 5 {
			script := `mkdir -p "$0" && set -C && echo $$ >"$0/app.pid" && kill -9 $$`
			ran := image(t, rig.Sandbox{}).Run("run", "--backend", backend, "pidfile="+v.in("pids"), "--", "sh", "-c", script, v.in("pids")).Exits(137)
			suite.WantText(t, ran.Stderr, rig.Reclaimed)
			if rig.Exists(v.in("pids/app.pid")) {
				t.Fatal("its pid file stays")
			}
			rig.Must(t, os.Remove(v.in("pids")))
		}
	}
}

// Root's note on another user's file could be that user's work, so it is a file of root's.
func TestNotesOnAVolumeForAnotherUsersFiles(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	withState := func() *rig.CLI {
		cli := image(t, rig.Sandbox{})
		cli.Env = []string{"XDG_STATE_HOME=" + v.in("xdg")}
		return cli
	}
	old := v.start(withState())
	old.keepNumber()
	path := v.in("pids/app.pid")
	rig.MakeFolder(t, v.in("pids"))
	rig.Must(t, os.Chmod(suite.Put(t, v.in("draft"), suite.PIDLine(old.app)), 0o666))
	rig.Must(t, os.Rename(v.in("draft"), path))
	old.awaitAlive(1)
	old.Kill()
	suite.WantStory(t, image(t, rig.Sandbox{}).Sweep(v.sources()...).Exits(0).Events(), path, "lease-unknown other-namespace")
	v.start(withState(), "absent="+path)
}

// No source leads to the second lease.
func TestClaimIsTakenOverFromAContainerThatHasEnded(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"leases/job", "elsewhere/job"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old := newVolume(t).start(image(t, rig.Sandbox{Host: "first"}))
			old.keepNumber()
			path := old.in(name)
			old.exec("acquire", path, "--pid", fmt.Sprint(old.app.PID)).Exits(0)
			next := image(t, rig.Sandbox{Host: "second"})
			next.Run(suite.Holding(path, "say=in")...).Exits(75)
			old.Kill()
			suite.WantOutput(t, next.Run(suite.Holding(path, "say=in")...).Exits(0), "in\n", "")
		})
	}
}

func TestScenario36OneOffContainerRemovesNothing(t *testing.T) {
	t.Parallel()
	for _, pidSpace := range []string{"auto", "shared"} {
		t.Run(pidSpace, func(t *testing.T) {
			t.Parallel()
			v := newVolume(t)
			sameImage := func(host string) *rig.CLI {
				cli := image(t, rig.Sandbox{Host: host})
				cli.PidSpace = pidSpace
				return cli
			}
			service := v.start(sameImage("service"))
			paths := service.writeAll()
			// This one is there as the service writes into a folder that is new.
			oneOff := v.start(sameImage("one-off"))
			late := suite.PutLink(t, v.in("profiles/late/SingletonLock"), fmt.Sprint("service-", service.app.PID))
			rig.Eventually(t, "its verdict", func() bool { return strings.Contains(oneOff.Stderr(), late) })
			events := rig.ParseEvents(t, oneOff.End().Stderr)
			if got := events.Matching(rig.Reclaimed, ""); len(got) > 0 {
				t.Fatalf("it removed %v", got)
			}
			if pidSpace == "shared" {
				suite.WantText(t, events.Matching(rig.Unknown, paths[0])[0].Message, "another container", "--pid-space shared is suspended")
			}
			paths = append(paths, late)
			service.awaitAlive(len(paths)) // it is alone again
			service.killApp()
			rig.Eventually(t, "the events", func() bool { return strings.Count(service.Stderr(), rig.Reclaimed) == len(paths) })
		})
	}
}

func TestPresenceOutlastsTheFolder(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	rig.MakeFolder(t, v.in("leases"))
	service, oneOff := v.start(image(t, rig.Sandbox{})), image(t, rig.Sandbox{})
	oneOff.PidSpace = "shared"
	rig.Must(t, service.Signal(unix.SIGSTOP)) // so that it cannot follow
	rig.Must(t, os.Rename(v.in("leases"), v.in("old")))
	lease := rig.MakeFolder(t, v.in("leases")).Take("session", service.app)
	suite.WantStory(t, oneOff.Sweep(v.sources()...).Exits(0).Events(), lease.Path, "lease-unknown other-namespace")

	// Its presence does not reach a folder that none of its sources leads to.
	other := rig.MakeFolder(t, v.in("other")).Take("session", rig.Identity{PID: 70000})
	suite.WantStory(t, oneOff.Sweep(v.in("other")).Exits(0).Events(), other.Path, suite.ReclaimedMissing)
}

func TestStaleRecordIsOverwrittenWithTheSamePID(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	path := suite.Backdate(t, suite.Put(t, v.in("pids/app.pid"), "5000\n"), time.Hour)
	script := `echo 4999 >/proc/sys/kernel/ns_last_pid; sh -c 'echo $$ >"$0"; echo $$; exec cat' "$0"; :`
	c := image(t, rig.Sandbox{}).Start("run", "pidfile="+v.in("pids"), "--", "sh", "-c", script, path)
	if pid := c.Line(); pid != "5000" {
		t.Fatalf("the application has pid %s", pid)
	}
	suite.AwaitNote(t, path)
	suite.WantStory(t, rig.ParseEvents(t, c.End().Stderr), path, "lease-unknown other-namespace", suite.ReclaimedExited)
}

// Neither can tell whose a bare pid is, even if only one of them has it.
func TestScenario23ReplicasKeepEachOthersRecords(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	replica := func() container { return v.start(image(t, rig.Sandbox{Host: "same", InnerPID: 7, Init: "tini"})) }
	a, b := replica(), replica()
	ofA, ofB := suite.Put(t, v.in("pids/a.pid"), suite.PIDLine(a.app)), suite.Put(t, v.in("pids/b.pid"), suite.PIDLine(b.app))
	exact := rig.MakeFolder(t, v.in("leases")).Take("a", a.app).Path
	rig.Eventually(t, "their verdicts", func() bool { return strings.Contains(a.Stderr(), ofB) && strings.Contains(b.Stderr(), ofA) })
	suite.AwaitNote(t, exact+"/owner.json")
	a.keepNumber()
	a.Kill()
	rig.Eventually(t, "the lease that was surely a's to go", func() bool { return !rig.Exists(exact) })
	replica()
	suite.WantKept(t, ofB)
}

// Its container runs on, so that its lock is free proves nothing.
func TestEndOfASidecarIsNotTheEndOfItsContainer(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	cli := image(t, rig.Sandbox{})
	cli.Program = suite.HelperCommand("spawn", rig.Binary(t))
	rig.MakeFolder(t, v.in("pids")) // In a new folder, a record written at once could look older than the sidecar.
	c := container{volume: v, cli: cli}
	c.Job = cli.Start(append([]string{"watch"}, v.sources()...)...)
	suite.WantText(t, c.Line(), rig.Started)
	path := suite.Put(t, v.in("pids/app.pid"), "1\n")
	suite.AwaitNote(t, path)
	children, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", c.Pid))
	rig.Must(t, err)
	for _, list := range children {
		var sidecar int
		if text, _ := os.ReadFile(list); len(text) > 0 {
			_, _ = fmt.Sscan(string(text), &sidecar)
			rig.Must(t, unix.Kill(sidecar, unix.SIGKILL))
		}
	}
	suite.WantText(t, c.Line(), "-1")
	suite.WantStory(t, image(t, rig.Sandbox{}).Sweep(v.sources()...).Exits(0).Events(), path, "lease-unknown other-namespace")
}

func TestRecordIsNotTakenForOursOnWeakEvidence(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	before := suite.Put(t, v.in("pids/before.pid"), "1\n")
	c := v.start(image(t, rig.Sandbox{}))
	suite.Put(t, before, "1\n") // a heartbeat
	rig.Must(t, os.Chown(suite.Put(t, v.in("draft"), suite.PIDLine(c.app)), rig.User, rig.User))
	rig.Must(t, os.Rename(v.in("draft"), v.in("pids/other-user.pid")))
	paths := []string{
		before, v.in("pids/other-user.pid"), suite.Put(t, v.in("pids/leasereap.pid"), "1\n"),
		suite.Put(t, v.in("pids/only-one.pid"), suite.PIDLine(c.app)+"70000\n"),
		suite.PutLink(t, v.in("profiles/p/SingletonLock"), fmt.Sprint("elsewhere-", c.app.PID)),
	}
	rig.Eventually(t, "the verdicts", func() bool { return strings.Count(c.Stderr(), rig.Unknown) == len(paths) })
	c.killApp()
	c.End()
	v.start(image(t, rig.Sandbox{}))
	suite.WantKept(t, paths...)
}

func TestDeadContainersPIDOneIsNotTheHostsInit(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli := childSystem{kernel: wslKernel, init: "systemd"}.enter(t)
		path := suite.Put(t, "/volume/app.pid", "1\n")
		suite.WantText(t, cli.Explain(path).Exits(0).Stdout, "this system's init")
		suite.WantReclaimed(t, cli.Sweep("pidfile=/volume").Exits(0).Events(), path, suite.ReclaimedReused)
	})
}

func TestLiveContainersPIDOneKeepsItsRecordOnTheHost(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		rig.Must(t, os.WriteFile("/proc/1/comm", []byte("systemd"), 0))
		cli, app := rig.NewCLI(t), rig.StartOwnerIn(t, rig.Sandbox{Container: true})
		path := suite.Put(t, cli.Path("volume/app.pid"), suite.PIDLine(app.Identity))
		suite.WantGoesWith(t, cli, path, app.Kill, "pidfile=~/volume")
	})
}
