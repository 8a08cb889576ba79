package root

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// Each side reads start times through its own time namespace, and the owner
// records the pid that it has in its own pid namespace.
func TestLiveOwnerInAnotherNamespace(t *testing.T) {
	t.Parallel()
	for name, in := range map[string]struct{ owner, sidecar rig.Sandbox }{
		"container, pid that we have too": {owner: rig.Sandbox{Container: true}},
		"container, pid that we lack":     {owner: rig.Sandbox{Container: true, InnerPID: 7000}},
		"container with its own time":     {owner: rig.Sandbox{Container: true, InnerPID: 7000, BootOffset: 1000}},
		"owner's time shifted":            {owner: rig.Sandbox{BootOffset: 1000}},
		"our time shifted":                {sidecar: rig.Sandbox{BootOffset: 1000}},
		"both shifted":                    {rig.Sandbox{BootOffset: 1000}, rig.Sandbox{BootOffset: 5000}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.EachPlainBackend(t, func(t *testing.T, backend string) {
				rig.Isolate(t, func() {
					dir, cli := rig.NewFolder(t), suite.CLIOn(t, backend)
					cli.Sandbox = in.sidecar
					time.Sleep(20 * time.Millisecond) // Our own pid 1 must not share the owner's start tick.
					owner := rig.StartOwnerIn(t, in.owner)
					if owner.PID != 1 {
						suite.WantKeptUntilKilled(t, cli, owner, func() {})
						return
					}
					// Without a fingerprint, our own pid 1 would rightly keep the lease.
					lease := dir.Take("session", owner.Identity)
					w := cli.Watch(dir.Path)
					suite.CatchUp(t, w, dir)
					suite.WantVerdict(t, cli, dir, lease, "alive")
					dir.HoldsOnly(lease)
					owner.Kill()
					suite.WantFreed(t, w, dir, lease)
				})
			})
		})
	}
}

// Each case lacks one of the signs that together prove a reuse on Termux.
func TestLiveOwnerUnderAnotherUIDOrHidden(t *testing.T) {
	t.Parallel()
	user, other := rig.Sandbox{UID: rig.User}, rig.Sandbox{UID: rig.OtherUser}
	for name, c := range map[string]struct {
		hidepid       bool
		owner, writer rig.Sandbox
		want          []string
	}{
		"hidden but ours to signal":    {true, user, user, []string{suite.UnknownHidden}},
		"hidden with a foreign record": {true, other, other, []string{suite.UnknownHidden}},
		"foreign but visible":          {false, other, user, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.EachPlainBackend(t, func(t *testing.T, backend string) {
				rig.Isolate(t, func() {
					if c.hidepid {
						rig.HidePIDs(t)
					}
					dir, owner, cli := rig.NewFolder(t), rig.StartOwnerIn(t, c.owner), suite.CLIOn(t, backend)
					owner.Do(rig.NonDumpable)
					lease := dir.Take("session", owner.Identity)
					cli.Sandbox = user
					user.Give(t, dir.Path)
					c.writer.Give(t, lease.Path)
					rig.Must(t, os.Chmod(lease.Path, 0o777))
					rig.Must(t, os.Chmod(lease.RecordPath(), 0o644))

					w := cli.Watch(dir.Path)
					suite.WantStory(t, cli.Sweep(dir.Path).Exits(0).Events(), lease.Path, c.want...)
					dir.HoldsOnly(lease)
					owner.Do(rig.Ping)
					owner.Kill()
					suite.WantFreed(t, w, dir, lease)
					suite.WantStory(t, w.Stop(), lease.Path, append(c.want, suite.ReclaimedExited)...)
				})
			})
		})
	}
}

func TestScenario24LiveOwnerOutsideOurSandbox(t *testing.T) {
	t.Parallel()
	for name, volume := range map[string]bool{"on a volume": true, "sandbox on the host's files": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Isolate(t, func() {
				dir := rig.NewFolder(t)
				var fs unix.Statfs_t
				rig.Must(t, unix.Statfs(dir.Path, &fs))
				if volume || fs.Type == unix.OVERLAYFS_SUPER_MAGIC { // An overlay passes for a container's own files.
					rig.Mount(t, "tmpfs", dir.Path, "tmpfs", 0, "")
				}
				owner := rig.StartOwnerAt(t, 5000, rig.Sandbox{})
				// Inside, the first pid is nobody's and the second is the sidecar's own.
				absent, clashing := dir.Take("absent", owner.Identity), dir.Take("clashing", rig.Identity{PID: 1})
				cli := rig.NewCLI(t)
				cli.Sandbox, cli.PidSpace = rig.Sandbox{Container: true}, ""

				for _, events := range []rig.Events{cli.Sweep(dir.Path).Exits(0).Events(), cli.Watch(dir.Path).Stop()} {
					for _, lease := range []rig.Lease{absent, clashing} {
						got := events.Matching("", lease.Path)
						if len(got) != 1 || got[0].Event.Action != rig.Unknown || !strings.Contains(got[0].Message, "--pid-space shared") ||
							got[0].Event.Reason != "shared-volume" && got[0].Event.Reason != "other-namespace" {
							t.Errorf("want one event that doubts the pid space and names the flag, got %v", got)
						}
					}
				}
				dir.HoldsOnly(absent, clashing)

				// The flag is what lifts the doubt.
				owner.Kill()
				cli.PidSpace = "shared"
				suite.WantStory(t, cli.Sweep(dir.Path).Exits(0).Events(), absent.Path, suite.ReclaimedMissing)
			})
		})
	}
}

func TestRefusesTheProcOfAnotherNamespace(t *testing.T) {
	t.Parallel()
	dir, cli := rig.NewFolder(t), rig.NewCLI(t)
	lease := dir.Take("session", rig.StartOwner(t).Identity)
	cli.Sandbox, cli.PidSpace = rig.Sandbox{Container: true, OuterProc: true}, "shared"
	if r := cli.Sweep(dir.Path).Exits(1); !strings.Contains(r.Stderr, "/proc") {
		t.Error("the error does not name /proc")
	}
	dir.HoldsOnly(lease)
}

// A record is as young as the later of its own timestamp and its mtime, and an
// exact fingerprint outweighs both.
func TestLiveOwnerYoungerThanItsRecordLooks(t *testing.T) {
	t.Parallel()
	rig.Isolate(t, func() {
		dir, owner := rig.NewFolder(t), rig.StartOwner(t)
		longAgo := time.Now().Add(-time.Hour)
		oldStamp := dir.Publish("old timestamp", rig.Record(suite.PIDOnly(owner.Identity), longAgo))
		oldFile := dir.Take("old mtime", suite.PIDOnly(owner.Identity))
		oldFile.Backdate(longAgo)
		exact := dir.Publish("both old", rig.Record(owner.Identity, longAgo))
		exact.Backdate(longAgo)
		rig.NewCLI(t).Sweep(dir.Path).Exits(0)
		dir.HoldsOnly(oldStamp, oldFile, exact)
	})
}
