package plain

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestCheckAndWaitOnEachFormat(t *testing.T) {
	t.Parallel()
	acquire := func(t *testing.T, path string, owner rig.Identity) {
		rig.NewCLI(t).VouchingOnWindows().Run("acquire", path, "--pid", fmt.Sprint(owner.PID)).Exits(0)
	}
	for name, c := range map[string]struct {
		prefix, file, record string
		write                writer
	}{
		"leasereap":      {"", "job.lock", "owner.json", acquire},
		"prime-agent":    {"", fmt.Sprintf("%064x.lock", 1), "owner.json", writePrime},
		"pidfile":        {"", "app.pid", "", writePID},
		"named pid file": {"pidfile=", "running", "", writePID},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, owner := rig.NewCLI(t).VouchingOnWindows(), rig.StartOwner(t)
			path := cli.Path("run/" + c.file)
			check, wait := suite.Judged(cli, "check", c.prefix+path), suite.Judged(cli, "wait", c.prefix+path)
			cli.Run(check...).Exits(4)
			cli.Run(wait...).Exits(0)

			c.write(t, path, owner.Identity)
			untouched := rig.Untouched(t, path)
			waiter := cli.Start(wait...)
			suite.WantText(t, cli.Run(check...).Exits(0).Stdout, "alive")
			suite.WantText(t, cli.Run(append(wait, "--timeout", "50ms")...).Exits(1).Stderr, "alive")
			owner.Kill()
			suite.WantOutput(t, waiter.Wait().Exits(0), "", "")
			suite.WantText(t, cli.Run(check...).Exits(1).Stdout, "dead")
			untouched()

			rig.Must(t, os.WriteFile(filepath.Join(path, c.record), nil, 0o600))
			suite.WantText(t, cli.Run(check...).Exits(3).Stdout, "unknown")
			suite.WantText(t, cli.Run(append(wait, "--timeout", "50ms")...).Exits(1).Stderr, "unknown")
		})
	}
}

func TestCheckAndWaitOnAHold(t *testing.T) {
	t.Parallel()
	cli, _, path := suite.NewLeasePath(t)
	h := suite.StartHolder(t, cli, path)
	waiter := cli.Start("wait", path)
	cli.Run("check", path).Exits(0)
	cli.Run("wait", "--timeout", "50ms", path).Exits(1)
	h.End().Exits(0)
	waiter.Wait().Exits(0)
	cli.Run("check", path).Exits(4)
	suite.LeaveDeadLease(t, cli, path)
	cli.Run("check", path).Exits(1)
	cli.Run("check").Exits(2)
	cli.Run("wait", "--timeout", "-1s", path).Exits(2)
}

func TestWaitEndsWhenALivingOwnerReleases(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	lease := rig.NewFolder(t).Take("session", owner.Identity)
	waiter := cli.Start(suite.Judged(cli, "wait", lease.Path)...)
	cli.Run(suite.Judged(cli, "wait", "--timeout", "50ms", lease.Path)...).Exits(1)
	lease.Release()
	waiter.Wait().Exits(0)
	owner.Do(rig.Ping)
}
