package test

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
)

// In these tests the owner lives where leasereap cannot see it, or under another pid or start than it seems to.

// idleTime is long enough for a process to count as idle.
const idleTime = 2 * time.Second

// inPIDNamespace runs a shell script as pid 1 of a new pid namespace, with unshare's further flags.
func inPIDNamespace(t *testing.T, script string, flags ...string) *rig.Job {
	t.Helper()
	rig.Need(t, rig.Root, "unshare", "sh")
	return rig.StartJob(t, exec.Command("unshare", append(flags, "--pid", "--fork", "--kill-child", "sh", "-c", script)...))
}

// From here, the pid of a server in a VM is one that nothing has, or a stranger's.
func TestServerThatSharesAProjectFromOutOfSightKeepsItsPIDFile(t *testing.T) {
	t.Parallel()
	cli, idle := rig.NewCLI(t), rig.StartOwner(t)
	w := cli.Watch()
	path := put(t, home(cli, "tmp/pids/server.pid"), pidLine(rig.DeadOwner(t)))
	w.Expect(rig.Stale, path)

	// Now its pid is also that of a process here, which cannot have written the file.
	time.Sleep(idleTime)
	put(t, path, pidLine(idle.Identity))
	w.Stop()
	w = cli.Watch()
	wantRow(t, cli, path, "alive")
	idle.Kill()
	w.Expect(rig.Stale, path)
	wantKept(t, path)
}

func TestRootsContainerThatHidepidHidesKeepsItsRecords(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		rig.HidePIDs(t)
		cli, server := rig.NewCLI(t), rig.StartOwnerIn(t, rig.Sandbox{Container: true, InnerPID: 5000})
		rig.MakeFolder(t, home(cli, "tmp/pids"))
		cli.Sandbox.UID = rig.User
		cli.Sandbox.Give(t, cli.Home)
		path := put(t, home(cli, "tmp/pids/server.pid"), pidLine(server.Identity))
		cli.Watch().Expect(rig.Stale, path)
		wantKept(t, path)
	})
}

func TestHidepidLeavesAnotherUsersRecordInDoubt(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root, "unshare", "setpriv")
	needHost(t)
	cli := rig.NewCLI(t)
	server := inPIDNamespace(t, fmt.Sprintf(`echo %d >/proc/sys/kernel/ns_last_pid; sleep 1000 & echo $!; read -r _`, rig.DeadOwner(t).PID-1))
	own := put(t, home(cli, "run/own.pid"), pidLine(rig.DeadOwner(t)))
	rig.Sandbox{UID: rig.User}.Give(t, cli.Home)
	roots := put(t, home(cli, "run/server.pid"), server.Line())
	script := fmt.Sprintf(`mount -t proc -o hidepid=2 proc /proc && exec setpriv --reuid %d --regid %[1]d --clear-groups "$@"`, rig.User)
	cli.Program = []string{"unshare", "--mount", "sh", "-c", script, "sh", rig.Binary(t)}
	events := cli.Sweep("pidfile=~/run").Exits(0).Events()
	wantReclaimed(t, events, own, reclaimedMissing)
	wantStory(t, events, roots, otherNamespace)
}

func TestSandboxInAContainerDoesNotTakeItsRootForItsOwn(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli := childSystem{kernel: debianKernel, init: "sh", overlay: true}.enter(t)
		server := rig.StartOwnerAt(t, 5000, rig.Sandbox{})
		live := put(t, home(cli, ".pm2/pm2.pid"), pidLine(server.Identity))
		sandbox := cli.Command("sweep")
		sandbox.Path, sandbox.Args = "/proc/self/exe", helperCommand("exec-with-proc=/leasereap sweep")
		sandbox.SysProcAttr.Cloneflags = unix.CLONE_NEWPID | unix.CLONE_NEWNS
		wantStory(t, rig.StartJob(t, sandbox).Wait().Exits(0).Events(), live, otherNamespace)

		// Nobody shares the container's own root, so a project there needs no sight of the owner.
		stale := put(t, home(cli, "tmp/pids/server.pid"), "6000\n")
		events := cli.Sweep().Exits(0).Events()
		wantReclaimed(t, events, stale, reclaimedMissing)
		wantStory(t, events, live)
	})
}

func init() {
	helperSteps["exec-with-proc"] = func(line string) error {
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
				catchUp(t, w, dir)
				wantVerdict(t, cli, dir, lease, "alive")
				sandbox.End()
				wantFreed(t, w, dir, lease)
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
		path := put(t, home(cli, "run/child.pid"), "5000\n")
		wantGoesWith(t, cli, path, container.CloseStdin, "pidfile=~/run")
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
			wantStory(t, next.events(), lease.Path, otherNamespace)
			if rig.Exists(fmt.Sprint("/proc/", other.init)) {
				rig.Eventually(t, "the other's doubt", func() bool { return strings.Contains(other.Stderr(), rig.Unknown) })
			}
			lease.Intact()
			owners.kill(twin.PID)
			rig.Eventually(t, "the lease to go", func() bool { return !rig.Exists(lease.Path) })
		})
	}
}

// claimsOn counts the locks on a folder that are claims, by the offsets in docs/notes.md.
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
	time.Sleep(idleTime)
	path := put(t, v.in("pids/sibling.pid"), pid)
	rig.Eventually(t, "a doubt", func() bool { return strings.Contains(c.Stderr(), rig.Unknown) })
	idle.End()
	ours := put(t, v.in("pids/app.pid"), pidLine(c.app))
	awaitNote(t, ours)
	c.killApp()
	rig.Eventually(t, "our own to go", func() bool { return strings.Contains(c.Stderr(), rig.Reclaimed) })
	wantStory(t, c.events(), path, otherNamespace)
	wantKept(t, path)
}

func TestClaudeSessionOfAnotherMachineStays(t *testing.T) {
	t.Parallel()
	cli, live := rig.NewCLI(t), rig.StartOwner(t)
	namespace, err := os.Readlink("/proc/self/ns/pid")
	rig.Must(t, err)
	ourID, _ := os.ReadFile("/etc/machine-id")
	session := func(owner rig.Identity, domain string) string {
		return put(t, home(cli, fmt.Sprint(".claude/sessions/", owner.PID, ".json")),
			fmt.Sprintf(`{"pid":%d,"procStart":%q,"pidDomain":%q}`, owner.PID, nativeStart(owner), domain))
	}
	other := "linux:0123456789abcdef0123456789abcdef:" + namespace
	others := []string{session(rig.DeadOwner(t), other), session(live.Identity, other), session(rig.DeadOwner(t), "darwin")}
	if len(ourID) > 0 {
		others = append(others, session(rig.DeadOwner(t), "linux::"+namespace))
	}
	ours := session(rig.DeadOwner(t), "linux:"+strings.TrimSpace(string(ourID))+":"+namespace)
	events := cli.Sweep("--pid-space", "shared").Exits(0).Events()
	wantReclaimed(t, events, ours, reclaimedMissing)
	for _, path := range others {
		wantStory(t, events, path, "lease-unknown other-host")
	}
}

func TestExportedFolderIsInDoubt(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli := childSystem{kernel: debianKernel, init: "systemd", files: map[string]string{"/var/lib/nfs/etab": "/srv/my\\040homes\t*(rw,sync)\n"}}.enter(t)
		exported, private := put(t, "/srv/my homes/run/app.pid", "5000\n"), put(t, "/srv/my homes2/run/app.pid", "5000\n")
		events := cli.Sweep("pidfile=/srv/*/run").Exits(0).Events()
		wantStory(t, events, exported, "lease-unknown shared-volume")
		wantReclaimed(t, events, private, reclaimedMissing)
	})
}
