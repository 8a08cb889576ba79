//go:build rig

package android

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// appLeasePath returns the path of a lease in an empty folder of the app's.
func appLeasePath(t *testing.T, cli *rig.CLI) (rig.Folder, string) {
	t.Helper()
	dir := rig.NewFolder(t)
	cli.Sandbox.Give(t, dir.Path)
	return dir, filepath.Join(dir.Path, "job.lock")
}

func TestAndroidHold(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T, *rig.CLI){
		"status":         appHoldPassesOnStatus,
		"busy":           appHoldIsBusy,
		"takeover":       appHoldTakesOver,
		"waiting":        appWaiterFollowsARelease,
		"wrapper killed": appHoldOutlivesItsWrapper,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withArm64(t, func() { test(t, androidCLI(t)) })
		})
	}
}

func appHoldPassesOnStatus(t *testing.T, cli *rig.CLI) {
	dir, path := appLeasePath(t, cli)
	suite.WantOutput(t, cli.Run(suite.Holding(path, "say=ran", "exit=7")...).Exits(7), "ran\n", "")
	cli.Run("hold", path, "--", "no-such-program").Exits(127)
	h := suite.StartHolder(t, cli, path)
	rig.Must(t, h.Signal(syscall.SIGTERM))
	h.Wait().EndsBy(syscall.SIGTERM)
	dir.HoldsOnly()
}

func appHoldIsBusy(t *testing.T, cli *rig.CLI) {
	dir, path := appLeasePath(t, cli)
	h := suite.StartHolder(t, cli, path)
	for _, wait := range []string{"0s", "200ms"} {
		r := cli.Run(suite.Around([]string{"hold", "--wait", wait, path}, "exit=9")...).Exits(suite.ExitBusy)
		suite.WantText(t, r.Stderr, fmt.Sprint("pid ", h.Pid))
	}
	cli.Run("check", path).Exits(0)
	h.End().Exits(0)
	cli.Run("check", path).Exits(4)
	dir.HoldsOnly()
}

func appHoldTakesOver(t *testing.T, cli *rig.CLI) {
	dir, path := appLeasePath(t, cli)
	suite.LeaveDeadLease(t, cli, path)
	cli.Run("check", path).Exits(1)
	suite.WantOutput(t, cli.Run(suite.Holding(path, "say=in")...).Exits(0), "in\n", "")
	dir.HoldsOnly()
}

func appWaiterFollowsARelease(t *testing.T, cli *rig.CLI) {
	dir, path := appLeasePath(t, cli)
	h := suite.StartHolder(t, cli, path)
	waiter := suite.StartWaiter(t, cli, path, "say=in")
	cli.Run("check", path).Exits(0)
	if waiter.Stdout() != "" {
		t.Error("a second holder got in")
	}
	h.End().Exits(0)
	suite.WantOutput(t, waiter.Wait().Exits(0), "in\n", "")
	dir.HoldsOnly()
}

func appHoldOutlivesItsWrapper(t *testing.T, cli *rig.CLI) {
	dir, path := appLeasePath(t, cli)
	h := suite.StartHolder(t, cli, path)
	suite.WantHeldWhileCommandRuns(t, cli, path, h.Kill, h.CloseStdin)
	dir.HoldsOnly()
}

func TestAndroidAcquire(t *testing.T) {
	t.Parallel()
	appClaimsAndReleases(t, androidCLI(t))
}

func appClaimsAndReleases(t *testing.T, cli *rig.CLI) {
	dir, path := appLeasePath(t, cli)
	first, second := rig.StartOwnerIn(t, cli.Sandbox), rig.StartOwnerIn(t, cli.Sandbox)
	asFirst, asSecond := fmt.Sprint("--pid=", first.PID), fmt.Sprint("--pid=", second.PID)
	cli.Run("acquire", asFirst, path).Exits(0)
	cli.Run("check", path).Exits(0)
	cli.Run("acquire", asSecond, path).Exits(suite.ExitBusy)
	cli.Run("release", asSecond, path).Exits(suite.ExitBusy)
	first.Kill()
	cli.Run("check", path).Exits(1)
	cli.Run("acquire", asSecond, path).Exits(0)
	cli.Run("release", asSecond, path).Exits(0)
	dir.HoldsOnly()
}
