package test

import (
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// claimFormat is entire's layout, for a source that may remove.
const claimFormat = `[format.claim]
kind = "file"
match = ["*.json"]
pid = { json = "owner.pid" }
start = { json = "owner.start", unit = "linux-ticks" }
host = { json = "owner.host" }
boot = { json = "owner.boot" }
`

const earlierBoot = "00000000-0000-4000-8000-000000000001"

// unshare gives an isolated test, and what it starts from now on, new namespaces.
func unshare(t *testing.T, flags int) {
	t.Helper()
	runtime.LockOSThread() // For good: the namespaces are this thread's.
	rig.Must(t, unix.Unshare(flags))
}

func TestScenario04RecycledLockBesideAContenders(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli, hook, contender := rig.NewCLI(t), rig.StartOwnerAt(t, reusedPID, rig.Sandbox{}), rig.StartOwner(t)
		lock := func(o *rig.Owner) string {
			return rig.MakeFolder(t, home(cli, fmt.Sprint(".claude/transcript-archive/.lock-s.", o.PID))).Path
		}
		stale, contended := backdate(t, lock(hook), 10*time.Minute), lock(contender)
		hook.Kill()
		stranger := rig.StartOwnerAt(t, reusedPID, rig.Sandbox{})
		wantReclaimed(t, cli.Sweep().Exits(0).Events(), stale, reclaimedReused)
		wantGoesWith(t, cli, contended, contender.Kill)
		stranger.Do(rig.Ping)
	})
}

func TestScenario05ActiveStateFromBeforeAReboot(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := put(t, home(cli, ".git/entire-sessions/s.json"), entireState("active", rig.DeadOwner(t), hostname(t), earlierBoot))
	wantStory(t, cli.Watch().Stop(), path, "lease-stale rebooted")
	wantKept(t, path)
}

func TestScenario11RestartedContainerRepeatsThePID(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		dir, container := rig.NewFolder(t), rig.Sandbox{Container: true}
		time.Sleep(20 * time.Millisecond) // Start times count 10 ms ticks.
		first := rig.StartOwnerIn(t, container)
		lease := dir.Take("first", first.Identity)
		first.Kill()
		time.Sleep(20 * time.Millisecond)
		second := rig.StartOwnerIn(t, container)
		if second.PID != first.PID {
			t.Fatalf("the pids are %d and %d", first.PID, second.PID)
		}
		kept := dir.Take("second", second.Identity)
		wantReclaimed(t, rig.NewCLI(t).Sweep(dir.Path).Exits(0).Events(), lease.Path, reclaimedReused)
		dir.HoldsOnly(kept)
	})
}

func TestScenario13PIDAndTicksRecurOnTheNextBoot(t *testing.T) {
	t.Parallel()
	cli, twin := rig.NewCLI(t), rig.StartOwner(t)
	configure(t, cli, claimFormat+source("claim", "~/run"))
	withBoot := put(t, home(cli, "run/a.json"), entireState("", twin.Identity, hostname(t), earlierBoot))
	without := put(t, home(cli, "run/b.json"), entireState("", twin.Identity, hostname(t), ""))
	backdate(t, home(cli, "run"), 24*time.Hour)
	wantReclaimed(t, cli.Sweep().Exits(0).Events(), withBoot, "lease-reclaimed rebooted")
	wantRow(t, cli, without, "alive")
}

func TestScenario23TwoContainersShareAVolume(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		cli, container := rig.NewCLI(t), rig.Sandbox{Container: true}
		rig.Mount(t, "tmpfs", cli.Home, "tmpfs", 0, "")
		configure(t, cli, claimFormat+source("claim", "~/run"))
		path := put(t, home(cli, "run/a.json"), entireState("", rig.StartOwnerIn(t, container).Identity, hostname(t), ""))
		time.Sleep(20 * time.Millisecond) // The two that have pid 1 must not share a start tick.
		cli.Sandbox, cli.PidSpace = container, ""
		wantStory(t, cli.Sweep().Exits(0).Events(), path, "lease-unknown other-namespace")
		wantKept(t, path)
	})
}

func TestScenario27HostIsRenamed(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		unshare(t, unix.CLONE_NEWUTS)
		cli, owner := rig.NewCLI(t), rig.StartOwner(t)
		cli.PidSpace = ""
		configure(t, cli, claimFormat+source("claim", "~/run"))
		path := put(t, home(cli, "run/a.json"), entireState("", owner.Identity, hostname(t), ""))
		wantGoesWith(t, cli, path, func() {
			rig.Must(t, unix.Sethostname([]byte("renamed-2")))
			wantRow(t, cli, path, "alive")
			owner.Kill()
		})
	})
}

func TestDeclaredFlockGuard(t *testing.T) {
	t.Parallel()
	wantKept(t, wantGuardRespected(t, `{ kind = "flock", name = "{name}.guard" }`, func(path string) func() {
		file, err := os.Create(path)
		rig.Must(t, err)
		rig.Must(t, unix.Flock(int(file.Fd()), unix.LOCK_EX))
		return func() { rig.Must(t, file.Close()) }
	}))
}
