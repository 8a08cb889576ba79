package root

import (
	"fmt"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// wantDegraded checks that exactly one event names a stand-in, and says why.
func wantDegraded(t *testing.T, events rig.Events, to, cause string) {
	t.Helper()
	got := events.Matching(rig.Degraded, "")
	if len(got) != 1 || got[0].Lease.Backend != to || !strings.Contains(got[0].Error.Message, cause) {
		t.Errorf("want one %s, to %s and about %q, got %v", rig.Degraded, to, cause, got)
	}
}

// eachStandIn runs test as each uid, with the back end that stands in for pidfd
// there.
func eachStandIn(t *testing.T, test func(t *testing.T, cli *rig.CLI, standIn string)) {
	t.Helper()
	for standIn, uid := range map[string]int{"ebpf": 0, "poll": rig.User} {
		t.Run(standIn, func(t *testing.T) {
			t.Parallel()
			rig.Need(t, rig.Root)
			rig.NeedBackend(t, standIn)
			cli := rig.NewCLI(t)
			cli.Sandbox.UID = uid
			test(t, cli, standIn)
		})
	}
}

func TestAutoWhereSeccompRefusesPidfd(t *testing.T) {
	t.Parallel()
	eachStandIn(t, func(t *testing.T, cli *rig.CLI, standIn string) {
		dir, owner, living := rig.NewFolder(t), rig.StartOwner(t), rig.StartOwner(t)
		lease, kept := dir.Take("session", owner.Identity), dir.Take("living", living.Identity)
		cli.Sandbox.NoPidfd = true
		cli.Sandbox.Give(t, dir.Path)
		w := cli.Watch("--poll-interval", "10ms", dir.Path)
		owner.Kill()
		if e := suite.WantFreed(t, w, dir, lease); e.Lease.Backend != standIn {
			t.Errorf("want it heard by %s, got %v", standIn, e)
		}
		wantDegraded(t, w.Stop(), standIn, "pidfd")
		dir.HoldsOnly(kept)
	})
}

func TestMoreLeasesThanDescriptors(t *testing.T) {
	t.Parallel()
	eachStandIn(t, func(t *testing.T, cli *rig.CLI, standIn string) {
		dir := rig.NewFolder(t)
		owners, end := rig.StartMany(t, 300)
		var leases []rig.Lease
		for i, owner := range owners {
			leases = append(leases, dir.Take(fmt.Sprint(i), owner))
		}
		cli.Sandbox.Descriptors = 128
		cli.Sandbox.Give(t, dir.Path)
		w := cli.Watch("--poll-interval", "100ms", dir.Path)
		if standIn == "ebpf" { // Under emulation it can load so slowly that watch-started does not wait.
			suite.CatchUp(t, w, dir)
		}
		dir.HoldsOnly(leases...)

		end()
		heardBy := map[string]int{}
		for _, lease := range leases {
			heardBy[w.Expect(rig.Reclaimed, lease.Path).Lease.Backend]++
		}
		events := w.Stop()
		for _, lease := range leases {
			suite.WantStory(t, events, lease.Path, suite.ReclaimedExited)
		}
		if heardBy["pidfd"] == 0 || heardBy[standIn] == 0 {
			t.Errorf("want the owners shared between pidfd and %s, got %v", standIn, heardBy)
		}
		wantDegraded(t, events, standIn, "descriptors")
		dir.HoldsOnly()
	})
}

// The alternative is a silent substitute, or a watcher that hears nothing.
func TestNamedBackendThatCannotWorkIsAnError(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		backend string
		in      rig.Sandbox
		reason  string
	}{
		"ebpf for a plain uid":    {"ebpf", rig.Unprivileged(), "CAP_BPF"},
		"netlink for a plain uid": {"netlink", rig.Unprivileged(), "CAP_NET_ADMIN"},
		"ebpf in a container":     {"ebpf", rig.Sandbox{Container: true}, "namespace"},
		"netlink in a container":  {"netlink", rig.Sandbox{Container: true}, "namespace"},
		"pidfd under seccomp":     {"pidfd", rig.Sandbox{NoPidfd: true}, "seccomp"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.in == rig.Unprivileged() && rig.NewCLI(t).PidSpace != "" {
				rig.Lacking(t, "the machine's own pid namespace")
			}
			dir, cli := rig.NewFolder(t), rig.NewCLI(t)
			cli.Sandbox = c.in
			r := cli.Run("watch", "--backend", c.backend, dir.Path).Exits(1)
			if r.Stdout != "" || !strings.Contains(r.Stderr, c.backend) || !strings.Contains(r.Stderr, c.reason) {
				t.Errorf("want no event, and an error with %q and %q in it", c.backend, c.reason)
			}
		})
	}
}

func TestEarlyReclaim(t *testing.T) {
	t.Parallel()
	rig.NeedBackend(t, "ebpf")
	dir, owner := rig.NewFolder(t), rig.StartOwner(t)
	lease := dir.Take("session", owner.Identity)
	w := suite.CLIOn(t, "ebpf").Watch("--early", dir.Path)
	owner.Do(rig.ExecFromThread)
	owner.Do(rig.EndMainThread)
	suite.CatchUp(t, w, dir)
	dir.HoldsOnly(lease)
	owner.Kill()
	suite.WantFreed(t, w, dir, lease)
	suite.WantStory(t, w.Stop(), lease.Path, suite.ReclaimedExited)
}
