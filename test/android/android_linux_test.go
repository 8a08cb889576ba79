//go:build rig

package android

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// These tests run the android/arm64 binary under qemu-user, which models
// neither SELinux nor Android's seccomp filter. rigs/android.sh sets them up.

// forbidden matches, in qemu's trace, what Android traps or denies to an app.
// qemu has no name for the newest calls, fchmodat2 among them.
var forbidden = regexp.MustCompile(`\b(pidfd_\w+|faccessat2|openat2|fchmodat2|statx|bpf|link|linkat)\(.*` +
	`|Unknown syscall.*|\bsocket\((PF_NETLINK|AF_NETLINK|16),.*|"/proc/(stat|uptime)"`)

// forbiddenCalls searches the traces. Before its first child, Go probes pidfds on
// its own pid with SIGSYS disarmed; spawns excuses that probe, once a process.
func forbiddenCalls(traces map[string]string, spawns bool) (calls []string) {
	for pid, trace := range traces {
		if spawns {
			for _, probe := range []string{`pidfd_open\(` + pid + `,0\)`, `pidfd_send_signal\(\d+,0,`} {
				if at := regexp.MustCompile(probe).FindStringIndex(trace); at != nil {
					trace = trace[:at[0]] + trace[at[1]:]
				}
			}
		}
		calls = append(calls, forbidden.FindAllString(trace, 10)...)
	}
	return calls
}

func androidRoot(t *testing.T) string {
	t.Helper()
	root := os.Getenv("LEASEREAP_ANDROID_ROOT")
	if root == "" {
		rig.Lacking(t, "an Android root (make test-android)")
	}
	return root
}

// androidCLI runs the Android binary with a plain uid, as an app does. qemu is
// set up through the environment, which the binary's own children inherit.
func androidCLI(t *testing.T) *rig.CLI {
	t.Helper()
	root := androidRoot(t)
	cli := rig.NewCLI(t)
	cli.Sandbox = rig.Sandbox{UID: rig.User}
	cli.Env = []string{"QEMU_LD_PREFIX=" + root}
	cli.Program = []string{filepath.Join(root, "qemu"), rig.Binary(t)}
	return cli
}

const binfmtDir = "/proc/sys/fs/binfmt_misc"

// arm64ELF is the magic and the mask of a binfmt_misc rule.
const arm64ELF = `\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00:` +
	`\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff`

// withArm64 runs body in a copy of the test where the binary can start itself.
// The copy has a user namespace of its own, and so a binfmt_misc of its own;
// before Linux 6.7 that mount is refused. Call it first, and once.
func withArm64(t *testing.T, body func()) {
	t.Helper()
	const inside, ids = "LEASEREAP_TEST_BINFMT", 1 << 16
	qemu := filepath.Join(androidRoot(t), "qemu")
	if os.Getenv(inside) != "" {
		mapping, err := os.ReadFile("/proc/self/uid_map")
		rig.Must(t, err)
		if strings.Join(strings.Fields(string(mapping)), " ") != "0 0 "+strconv.Itoa(ids) {
			t.Fatal("this would change the host: the user namespace is not ours")
		}
		if err := syscall.Mount("binfmt_misc", binfmtDir, "binfmt_misc", 0, ""); err != nil {
			rig.Lacking(t, "a private binfmt_misc, of Linux 6.7 ("+err.Error()+")")
		}
		rig.Must(t, os.WriteFile(binfmtDir+"/register", []byte(":arm64:M::"+arm64ELF+":"+qemu+":F"), 0))
		body()
		return
	}
	rig.Need(t, rig.Root)
	cmd := exec.Command(os.Args[0], "-test.v", "-test.timeout=5m", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), inside+"=1", "TMPDIR="+rig.TempDir(t))
	same := []syscall.SysProcIDMap{{Size: ids}}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
		UidMappings: same, GidMappings: same, GidMappingsEnableSetgroups: true,
	}
	out, err := cmd.CombinedOutput()
	// Indented, so that go test does not take the copy's lines for its own.
	log := strings.ReplaceAll("\n"+string(out), "\n", "\n| ")
	switch _, ran := errors.AsType[*exec.ExitError](err); {
	case err != nil && !ran:
		rig.Lacking(t, "user namespaces ("+err.Error()+")")
	case err == nil && strings.Contains(log, "--- SKIP: "+t.Name()+" ("):
		t.Skipf("in its namespace:%s", log)
	case err != nil || !strings.Contains(log, "--- PASS: "+t.Name()+" ("):
		t.Fatalf("in its namespace: %v%s", err, log)
	}
}

// traced returns the system calls of each arm64 process that run starts, by pid.
func traced(t *testing.T, run func(*rig.CLI)) map[string]string {
	t.Helper()
	dir, cli := rig.NewFolder(t), androidCLI(t)
	cli.Env = append(cli.Env, "QEMU_STRACE=1", "QEMU_LOG_FILENAME="+filepath.Join(dir.Path, "%d"))
	cli.Sandbox.Give(t, dir.Path)
	run(cli)
	traces, ended := map[string]string{}, false
	for _, pid := range dir.Names() {
		trace, err := os.ReadFile(filepath.Join(dir.Path, pid))
		rig.Must(t, err)
		// The Go runtime's first call. What comes before is the borrowed loader's.
		_, own, ok := strings.Cut(string(trace), "sched_getaffinity(")
		if !ok {
			t.Fatalf("the trace lacks the runtime's start: %.2000s", trace)
		}
		traces[pid], ended = own, ended || strings.Contains(own, "exit_group(")
	}
	if !ended {
		t.Fatalf("the traces stop short: %.2000s", traces)
	}
	return traces
}

// mainJob watches an owner die and another live, and returns the event.
func mainJob(t *testing.T, cli *rig.CLI) rig.Event {
	t.Helper()
	dir, owner, living := rig.NewFolder(t), rig.StartOwner(t), rig.StartOwner(t)
	lease, kept := dir.Take("owner", owner.Identity), dir.Take("living", living.Identity)
	missing := dir.Take("missing", rig.DeadOwner(t))
	cli.Sandbox.Give(t, dir.Path)
	w := cli.Watch(dir.Path)
	suite.WantFreed(t, w, dir, missing)
	dir.HoldsOnly(lease, kept)
	owner.Kill()
	e := suite.WantFreed(t, w, dir, lease)
	events := w.Stop()
	suite.WantStory(t, events, lease.Path, suite.ReclaimedExited)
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
	traces := traced(t, func(cli *rig.CLI) {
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
	if !strings.Contains(strings.Join(forbiddenCalls(traces, false), "\n"), "pidfd_open(") {
		t.Error("the trace shows no pidfd_open")
	}
}

func TestAndroidTermux(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T, *rig.CLI, rig.Folder){
		"pid reused by another app": suite.ReusedByAHiddenApp,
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
	owner := rig.StartOwnerAt(t, suite.ReusedPID, cli.Sandbox)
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
		stranger = rig.StartOwnerAt(t, suite.ReusedPID, rig.Sandbox{UID: rig.OtherUser})
	})
	suite.WantFreed(t, w, dir, lease)
	stranger.Do(rig.Ping)
}

func hiddenOwnerOfOurs(t *testing.T, cli *rig.CLI, dir rig.Folder) {
	owner, lease := termuxLease(t, cli, dir)
	owner.Do(rig.NonDumpable)
	w := cli.Watch(dir.Path)
	w.Expect(rig.Unknown, lease.Path)
	dir.HoldsOnly(lease)
	owner.Kill()
	suite.WantFreed(t, w, dir, lease)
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
	for name, row := range map[string]struct {
		processes int // how many of them run the binary, at least
		spawns    bool
		command   func(scene)
	}{
		"watch":   {1, false, func(s scene) { mainJob(s.t, s.CLI) }},
		"sweep":   {1, false, func(s scene) { s.Sweep(s.dir.Path).Exits(0); s.dir.HoldsOnly(s.lease) }},
		"status":  {1, false, func(s scene) { s.Status(s.dir.Path).Exits(0) }},
		"explain": {1, false, func(s scene) { s.Explain(s.lease.Path).Exits(0) }},
		"version": {1, false, func(s scene) { s.Run("version").Exits(0) }},
		"check":   {1, false, func(s scene) { s.Run("check", "--pid-space=shared", s.lease.Path).Exits(0) }},
		"wait":    {1, false, func(s scene) { s.Run("wait", "--timeout=1s", s.lease.Path).Exits(1) }},
		"acquire": {4, false, func(s scene) { appClaimsAndReleases(s.t, s.CLI) }},
		"hold":    {2, true, func(s scene) { appHoldOutlivesItsWrapper(s.t, s.CLI) }},
		"doctor":  {2, true, func(s scene) { s.Run("doctor").Exits(0) }},
		"run": {1, true, func(s scene) {
			s.Run(suite.Around([]string{"run", "--pid-space=shared", s.dir.Path}, "exit=7")...).Exits(7)
			s.dir.HoldsOnly(s.lease)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			body := func() {
				dir := rig.NewFolder(t)
				lease := dir.Take("living", suite.PIDOnly(rig.StartOwner(t).Identity)) // so that the clocks are read
				dir.Take("dead", rig.DeadOwner(t))
				traces := traced(t, func(cli *rig.CLI) {
					cli.Sandbox.Give(t, dir.Path)
					row.command(scene{cli, t, dir, lease})
				})
				if len(traces) < row.processes {
					t.Errorf("traced %d processes, want at least %d", len(traces), row.processes)
				}
				if calls := forbiddenCalls(traces, row.spawns); calls != nil {
					t.Errorf("Android would trap or deny:\n%s", strings.Join(calls, "\n"))
				}
			}
			if row.spawns {
				withArm64(t, body)
			} else {
				body()
			}
		})
	}
}
