//go:build unix

package plain

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// withVersion1 returns a home that has a copy of testdata/v1. Its leases and its
// tombstone are as version 1 wrote them on Linux, but for an invented host and
// boot. Every later version has to open them, so never write them again.
func withVersion1(t *testing.T) *rig.CLI {
	t.Helper()
	cli := rig.NewCLI(t)
	cli.PidSpace = ""
	rig.Must(t, os.CopyFS(cli.Home, os.DirFS("../testdata/v1")))
	return cli
}

func TestVersion1LeaseOfHold(t *testing.T) {
	t.Parallel()
	cli := withVersion1(t)
	path := cli.Path("leases/held.lock")
	want := rig.Row{Path: path, Source: "leasereap", Verdict: "dead", Reason: "lock-released", PID: 31089}
	if got := cli.Rows(cli.Path("leases"))[path]; got != want {
		t.Errorf("status says %+v, want %+v", got, want)
	}
	suite.WantText(t, cli.Explain(path).Exits(0).Stdout, "pid 31089, start linux:505731", "pid 31097, start linux:505732",
		"host box.example", "boot 00000000-1111-4222-8333-444444444444", "namespace pid:[4026531836]")
	suite.WantOutput(t, cli.Run(suite.Holding(path, "say=in")...).Exits(0), "in\n", "")
	cli.Run("check", path).Exits(4)
}

func TestVersion1LeaseOfAcquire(t *testing.T) {
	t.Parallel()
	cli := withVersion1(t)
	path := cli.Path("leases/acquired.lock")
	want := rig.Row{Path: path, Source: "leasereap", Verdict: "unknown", Reason: "other-host", PID: 31107}
	if got := cli.Rows(cli.Path("leases"))[path]; got != want {
		t.Errorf("status says %+v, want %+v", got, want)
	}
	suite.WantText(t, cli.Explain(path).Exits(0).Stdout, "pid 31107, start linux:505734", "host box.example")
	suite.WantText(t, cli.Run(suite.Holding(path)...).Exits(suite.ExitBusy).Stderr, "pid 31107", "box.example")
	if runtime.GOOS != "linux" {
		return
	}

	// From an earlier boot of this machine, it is taken over.
	record := cli.Path("leases/acquired.lock/owner.json")
	text, err := os.ReadFile(record)
	rig.Must(t, err)
	namespace, err := os.Readlink("/proc/self/ns/pid")
	rig.Must(t, err)
	suite.Put(t, record, strings.NewReplacer("box.example", suite.Hostname(t), "pid:[4026531836]", namespace).Replace(string(text)))
	suite.WantText(t, cli.Run("check", path).Exits(1).Stdout, "rebooted")
	suite.WantOutput(t, cli.Run(suite.Holding(path, "say=in")...).Exits(0), "in\n", "")
}

// A copy has other inodes, so it is put back and judged again, with a new event id.
func TestVersion1Tombstone(t *testing.T) {
	t.Parallel()
	cli := withVersion1(t)
	dir := rig.MakeFolder(t, cli.Path("tombstones"))
	suite.WantStory(t, cli.Sweep(dir.Path).Exits(0).Events(), cli.Path("tombstones/held.lock"), "lease-reclaimed lock-released")
	dir.HoldsOnly()
}

func TestVersion1Config(t *testing.T) {
	t.Parallel()
	cli := withVersion1(t)
	reported := suite.Put(t, cli.Path("tool/inuse.2147483644.lock"), "")
	events := cli.Sweep("--config", cli.Path("config.toml")).Exits(0).Events()
	suite.WantStory(t, events, reported, "lease-stale owner-missing")
	suite.WantStory(t, events, cli.Path("leases/held.lock"), "lease-reclaimed lock-released")
	suite.WantKept(t, reported, cli.Path("leases/acquired.lock"))
}
