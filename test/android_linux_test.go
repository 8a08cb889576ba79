//go:build rig

package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// These tests run the android/arm64 binary under qemu-user, which models
// neither SELinux nor Android's seccomp filter. rigs/android.sh sets them up.

// forbidden matches, in qemu's trace, what Android traps or denies to an app.
// qemu has no name for the newest calls, fchmodat2 among them.
var forbidden = regexp.MustCompile(`\b(pidfd_\w+|faccessat2|openat2|fchmodat2|statx|bpf|link|linkat)\(.*` +
	`|Unknown syscall.*|\bsocket\((PF_NETLINK|AF_NETLINK|16),.*|"/proc/(stat|uptime)"`)

// androidCLI runs the Android binary, with these options for qemu. It has a plain
// uid, as an app does.
func androidCLI(t *testing.T, options ...string) *rig.CLI {
	t.Helper()
	root := os.Getenv("LEASEREAP_ANDROID_ROOT")
	if root == "" {
		rig.Lacking(t, "an Android root (make test-android)")
	}
	cli := rig.NewCLI(t)
	cli.Sandbox = rig.Sandbox{UID: rig.User}
	cli.Program = append(append([]string{filepath.Join(root, "qemu"), "-L", root}, options...), rig.Binary(t))
	return cli
}

// traced returns the system calls of the one command that run runs.
func traced(t *testing.T, run func(*rig.CLI)) string {
	t.Helper()
	log := filepath.Join(rig.TempDir(t), "trace")
	cli := androidCLI(t, "-strace", "-D", log)
	cli.Sandbox.Give(t, filepath.Dir(log))
	run(cli)
	trace, err := os.ReadFile(log)
	rig.Must(t, err)
	if !strings.Contains(string(trace), "exit_group(") {
		t.Fatalf("the trace stops short: %.2000s", trace)
	}
	// The Go runtime's first call. What comes before is the borrowed loader's.
	_, own, ok := strings.Cut(string(trace), "sched_getaffinity(")
	if !ok {
		t.Fatalf("the trace lacks the runtime's start: %.2000s", trace)
	}
	return own
}

// mainJob watches an owner die and another live, and returns the event.
func mainJob(t *testing.T, cli *rig.CLI) rig.Event {
	t.Helper()
	dir, owner, living := rig.NewFolder(t), rig.StartOwner(t), rig.StartOwner(t)
	lease, kept := dir.Take("owner", owner.Identity), dir.Take("living", living.Identity)
	missing := dir.Take("missing", rig.DeadOwner(t))
	cli.Sandbox.Give(t, dir.Path)
	w := cli.Watch(dir.Path)
	wantFreed(t, w, dir, missing)
	dir.HoldsOnly(lease, kept)
	owner.Kill()
	e := wantFreed(t, w, dir, lease)
	events := w.Stop()
	wantStory(t, events, lease.Path, reclaimedExited)
	if events.Count(rig.Degraded, "") != 0 {
		t.Errorf("want no stand-in, got %v", events)
	}
	dir.HoldsOnly(kept)
	return e
}

func TestAndroidMainJobPollsByDefault(t *testing.T) {
	t.Parallel()
	if e := mainJob(t, androidCLI(t)); e.Lease.Backend != "poll" {
		t.Errorf("want poll, got %v", e)
	}
}

// Go's probe ends with a clone that qemu 7.2 rejects, and there pidfd must be
// refused as on an old phone. Either way this shows that the trace gives a
// forbidden call away.
func TestAndroidProbesPidfdByName(t *testing.T) {
	t.Parallel()
	trace := traced(t, func(cli *rig.CLI) {
		cli.Backend = "pidfd"
		r := cli.Sweep(rig.NewFolder(t).Path)
		if r.Code == 0 {
			cli = androidCLI(t)
			cli.Backend = "pidfd"
			if e := mainJob(t, cli); e.Lease.Backend != "pidfd" {
				t.Errorf("want pidfd, got %v", e)
			}
		} else if !strings.Contains(r.Exits(1).Stderr, "Android 12") {
			t.Error("the refusal does not say what pidfds need")
		}
	})
	if !strings.Contains(strings.Join(forbidden.FindAllString(trace, -1), "\n"), "pidfd_open(") {
		t.Error("the trace shows no pidfd_open")
	}
}

func TestAndroidTermux(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T, *rig.CLI, rig.Folder){
		"pid reused by another app": reusedByAHiddenApp,
		"pid reused between polls":  reusedByAHiddenAppWhileWatched,
		"live owner hidden from us": hiddenOwnerOfOurs,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Isolate(t, func() { test(t, androidCLI(t), rig.NewFolder(t)) })
		})
	}
}

// termuxLease hides other uids' processes, and has an app's owner take a lease.
func termuxLease(t *testing.T, cli *rig.CLI, dir rig.Folder) (*rig.Owner, rig.Lease) {
	t.Helper()
	rig.HidePIDs(t)
	owner := rig.StartOwnerAt(t, reusedPID, cli.Sandbox)
	lease := dir.Take("session", owner.Identity)
	cli.Sandbox.Give(t, dir.Path)
	return owner, lease
}

func reusedByAHiddenAppWhileWatched(t *testing.T, cli *rig.CLI, dir rig.Folder) {
	owner, lease := termuxLease(t, cli, dir)
	w := cli.Watch(dir.Path)
	var stranger *rig.Owner
	w.Frozen(func() {
		owner.Kill()
		stranger = rig.StartOwnerAt(t, reusedPID, rig.Sandbox{UID: rig.OtherUser})
	})
	wantFreed(t, w, dir, lease)
	stranger.Do(rig.Ping)
}

func hiddenOwnerOfOurs(t *testing.T, cli *rig.CLI, dir rig.Folder) {
	owner, lease := termuxLease(t, cli, dir)
	owner.Do(rig.NonDumpable)
	w := cli.Watch(dir.Path)
	w.Expect(rig.Unknown, lease.Path)
	dir.HoldsOnly(lease)
	owner.Kill()
	wantFreed(t, w, dir, lease)
}

// Give each new command a row here.
func TestAndroidMakesNoForbiddenCall(t *testing.T) {
	t.Parallel()
	type scene struct {
		*rig.CLI
		t     *testing.T
		dir   rig.Folder // holds a live lease and a dead one
		lease rig.Lease  // the live one
	}
	for name, command := range map[string]func(scene){
		"watch":   func(s scene) { mainJob(s.t, s.CLI) },
		"sweep":   func(s scene) { s.Sweep(s.dir.Path).Exits(0); s.dir.HoldsOnly(s.lease) },
		"status":  func(s scene) { s.Status(s.dir.Path).Exits(0) },
		"explain": func(s scene) { s.Explain(s.lease.Path).Exits(0) },
		"version": func(s scene) { s.Run("version").Exits(0) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := rig.NewFolder(t)
			lease := dir.Take("living", pidOnly(rig.StartOwner(t).Identity)) // so that the clocks are read
			dir.Take("dead", rig.DeadOwner(t))
			trace := traced(t, func(cli *rig.CLI) {
				cli.Sandbox.Give(t, dir.Path)
				command(scene{cli, t, dir, lease})
			})
			if calls := forbidden.FindAllString(trace, 10); calls != nil {
				t.Errorf("Android would trap or deny:\n%s", strings.Join(calls, "\n"))
			}
		})
	}
}
