package root

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// inPIDNamespace runs a shell script as pid 1 of a new pid namespace, with unshare's further flags.
func inPIDNamespace(t *testing.T, script string, flags ...string) *rig.Job {
	t.Helper()
	rig.Need(t, rig.Root, "unshare", "sh")
	return rig.StartJob(t, exec.Command("unshare", append(flags, "--pid", "--fork", "--kill-child", "sh", "-c", script)...))
}

func TestRootsContainerThatHidepidHidesKeepsItsRecords(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		rig.HidePIDs(t)
		cli, server := rig.NewCLI(t), rig.StartOwnerIn(t, rig.Sandbox{Container: true, InnerPID: 5000})
		rig.MakeFolder(t, cli.Path("tmp/pids"))
		cli.Sandbox.UID = rig.User
		cli.Sandbox.Give(t, cli.Home)
		path := suite.Put(t, cli.Path("tmp/pids/server.pid"), suite.PIDLine(server.Identity))
		cli.Watch().Expect(rig.Stale, path)
		suite.WantKept(t, path)
	})
}

func TestHidepidLeavesAnotherUsersRecordInDoubt(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root, "unshare", "setpriv")
	needHost(t)
	cli := rig.NewCLI(t)
	server := inPIDNamespace(t, fmt.Sprintf(`echo %d >/proc/sys/kernel/ns_last_pid; sleep 1000 & echo $!; read -r _`, rig.DeadOwner(t).PID-1))
	own := suite.Put(t, cli.Path("run/own.pid"), suite.PIDLine(rig.DeadOwner(t)))
	rig.Sandbox{UID: rig.User}.Give(t, cli.Home)
	roots := suite.Put(t, cli.Path("run/server.pid"), server.Line())
	script := fmt.Sprintf(`mount -t proc -o hidepid=2 proc /proc && exec setpriv --reuid %d --regid %[1]d --clear-groups "$@"`, rig.User)
	cli.Program = []string{"unshare", "--mount", "sh", "-c", script, "sh", rig.Binary(t)}
	events := cli.Sweep("pidfile=~/run").Exits(0).Events()
	suite.WantReclaimed(t, events, own, suite.ReclaimedMissing)
	suite.WantStory(t, events, roots, suite.OtherNamespace)
}

func TestSandboxInAContainerDoesNotTakeItsRootForItsOwn(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli := childSystem{kernel: debianKernel, init: "sh", overlay: true}.enter(t)
		server := rig.StartOwnerAt(t, 5000, rig.Sandbox{})
		live := suite.Put(t, cli.Path(".pm2/pm2.pid"), suite.PIDLine(server.Identity))
		sandbox := cli.Command("sweep")
		sandbox.Path, sandbox.Args = "/proc/self/exe", suite.HelperCommand("exec-with-proc=/leasereap sweep")
		sandbox.SysProcAttr.Cloneflags = unix.CLONE_NEWPID | unix.CLONE_NEWNS
		suite.WantStory(t, rig.StartJob(t, sandbox).Wait().Exits(0).Events(), live, suite.OtherNamespace)

		// Nobody shares the container's own root, so a project there needs no sight of the owner.
		stale := suite.Put(t, cli.Path("tmp/pids/server.pid"), "6000\n")
		events := cli.Sweep().Exits(0).Events()
		suite.WantReclaimed(t, events, stale, suite.ReclaimedMissing)
		suite.WantStory(t, events, live)
	})
}

func init() {
	suite.HelperSteps["exec-with-proc"] = func(line string) error {
		if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
			return err
		}
		return unix.Exec(strings.Fields(line)[0], strings.Fields(line), os.Environ())
	}
}

func TestOwnerThatRecordedAStrangersStart(t *testing.T) {
	t.Parallel()
	for name, strangerExitsFirst := range map[string]bool{"before the watch": true, "during the watch": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Isolate(t, func() {
				cli, dir, stranger := rig.NewCLI(t), rig.NewFolder(t), rig.StartOwnerAt(t, 5000, rig.Sandbox{})
				sandbox := inPIDNamespace(t, `echo 4999 >/proc/sys/kernel/ns_last_pid; sleep 1000 & echo $! $(cut -d' ' -f22 /proc/$!/stat); read -r _`)
				var recorded rig.Identity
				_, err := fmt.Sscan(sandbox.Line(), &recorded.PID, &recorded.Fingerprint)
				rig.Must(t, err)
				recorded.Fingerprint = "proc:" + recorded.Fingerprint
				if recorded != stranger.Identity {
					t.Fatalf("the sandbox read %v, and the stranger is %v", recorded, stranger.Identity)
				}
				lease := dir.Take("session", recorded)
				if strangerExitsFirst {
					stranger.Kill()
				}
				w := cli.Watch(dir.Path)
				stranger.Kill()
				suite.CatchUp(t, w, dir)
				suite.WantVerdict(t, cli, dir, lease, "alive")
				sandbox.End()
				suite.WantFreed(t, w, dir, lease)
			})
		})
	}
}

func TestSupervisorRecordsAChildThatHasANamespaceOfItsOwn(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli := rig.NewCLI(t)
		// The inner unshare gets the pid 4999, and its child 5000.
		container := inPIDNamespace(t, `echo 4998 >/proc/sys/kernel/ns_last_pid; unshare --pid --fork sh -c 'echo started; read -r _'`, "--mount-proc")
		container.Line()
		path := suite.Put(t, cli.Path("run/child.pid"), "5000\n")
		suite.WantGoesWith(t, cli, path, container.CloseStdin, "pidfile=~/run")
	})
}

// startTwins starts a process in each container, until the two have the same pid and start.
func startTwins(t *testing.T, containers ...container) (twin rig.Identity) {
	t.Helper()
	rig.Need(t, "nsenter", "sh")
	pid := 5000
	rig.Eventually(t, "two processes to start in one tick", func() bool {
		pid += 100
		script := fmt.Sprintf(`echo ready; read -r _; echo %d >/proc/sys/kernel/ns_last_pid; sleep 1000 & echo $! $(cut -d' ' -f22 /proc/$!/stat); wait`, pid)
		var shells []*rig.Job
		for _, c := range containers {
			shells = append(shells, rig.StartJob(t, exec.Command("nsenter", "-t", fmt.Sprint(c.init), "-p", "-m", "sh", "-c", script)))
			shells[len(shells)-1].Line()
		}
		shells[0].CloseStdin()
		shells[1].CloseStdin()
		line := shells[0].Line()
		_, err := fmt.Sscan(line, &twin.PID, &twin.Fingerprint)
		rig.Must(t, err)
		return line == shells[1].Line()
	})
	twin.Fingerprint = "proc:" + twin.Fingerprint
	return twin
}

func TestTwoContainersWithTheSamePIDAndStart(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(container, rig.Identity){
		"the process exits":  func(c container, twin rig.Identity) { c.kill(twin.PID) },
		"its container ends": func(c container, _ rig.Identity) { c.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := newVolume(t)
			dir := rig.MakeFolder(t, v.in("leases"))
			other, owners := v.start(image(t, rig.Sandbox{})), v.start(image(t, rig.Sandbox{}))
			twin := startTwins(t, other, owners)
			lease := dir.Take("session", twin)
			rig.Eventually(t, "both to claim the lease", func() bool { return claimsOn(t, dir.Path) == 2 })
			end(other, twin)
			rig.Eventually(t, "a claim to end", func() bool { return claimsOn(t, dir.Path) == 1 })
			next := v.start(image(t, rig.Sandbox{}))
			suite.WantStory(t, next.events(), lease.Path, suite.OtherNamespace)
			if rig.Exists(fmt.Sprint("/proc/", other.init)) {
				rig.Eventually(t, "the other's doubt", func() bool { return strings.Contains(other.Stderr(), rig.Unknown) })
			}
			lease.Intact()
			owners.kill(twin.PID)
			rig.Eventually(t, "the lease to go", func() bool { return !rig.Exists(lease.Path) })
		})
	}
}

// claimsOn counts the locks on a folder that are claims, by the offsets in docs/internals/notes.md.
func claimsOn(t *testing.T, path string) (count int) {
	dir, err := os.Open(path)
	rig.Must(t, err)
	defer dir.Close()
	var within func(start, end int64) int
	within = func(start, end int64) int {
		lock := unix.Flock_t{Type: unix.F_WRLCK, Start: start, Len: end - start}
		rig.Must(t, unix.FcntlFlock(dir.Fd(), unix.F_OFD_GETLK, &lock))
		if start == end || lock.Type == unix.F_UNLCK {
			return 0
		}
		return within(start, lock.Start) + 1 + within(lock.Start+1, end)
	}
	return within(3<<61, math.MaxInt64)
}

func TestIdleProcessIsNotTakenForTheWriterOfASiblingsPID(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	c := v.start(image(t, rig.Sandbox{}))
	rig.Need(t, "nsenter", "sh")
	idle := rig.StartJob(t, exec.Command("nsenter", "-t", fmt.Sprint(c.init), "-p", "-m", "sh", "-c", "echo $$; read -r _"))
	pid := idle.Line()
	time.Sleep(suite.IdleTime)
	path := suite.Put(t, v.in("pids/sibling.pid"), pid)
	rig.Eventually(t, "a doubt", func() bool { return strings.Contains(c.Stderr(), rig.Unknown) })
	idle.End()
	ours := suite.Put(t, v.in("pids/app.pid"), suite.PIDLine(c.app))
	suite.AwaitNote(t, ours)
	c.killApp()
	rig.Eventually(t, "our own to go", func() bool { return strings.Contains(c.Stderr(), rig.Reclaimed) })
	suite.WantStory(t, c.events(), path, suite.OtherNamespace)
	suite.WantKept(t, path)
}

func TestExportedFolderIsInDoubt(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli := childSystem{kernel: debianKernel, init: "systemd", files: map[string]string{"/var/lib/nfs/etab": "/srv/my\\040homes\t*(rw,sync)\n"}}.enter(t)
		exported, private := suite.Put(t, "/srv/my homes/run/app.pid", "5000\n"), suite.Put(t, "/srv/my homes2/run/app.pid", "5000\n")
		events := cli.Sweep("pidfile=/srv/*/run").Exits(0).Events()
		suite.WantStory(t, events, exported, "lease-unknown shared-volume")
		suite.WantReclaimed(t, events, private, suite.ReclaimedMissing)
	})
}
