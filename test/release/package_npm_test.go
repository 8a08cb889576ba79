//go:build rig

package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// npmPlatform is Node's name for this platform.
var npmPlatform = strings.NewReplacer("windows", "win32", "amd64", "x64").Replace(runtime.GOOS + "-" + runtime.GOARCH)

// npmCLI runs a program of Node's with no network.
func npmCLI(t *testing.T, program string) *rig.CLI {
	t.Helper()
	rig.Need(t, "node", program)
	cli := rig.NewCLI(t)
	cli.Program = []string{program}
	cli.Env = []string{"npm_config_offline=true", "npm_config_update_notifier=false", "PATHEXT=" + os.Getenv("PATHEXT")}
	return cli
}

// installFromNpm installs the launcher and these platforms' packages, as the manual
// says, and returns the command.
func installFromNpm(t *testing.T, platforms ...string) string {
	t.Helper()
	prefix := rig.TempDir(t)
	line := []string{"install", "--global", "--prefix", prefix, "--ignore-scripts", distFile(t, "leasereap-[0-9]*.tgz")}
	for _, platform := range platforms {
		line = append(line, distFile(t, "leasereap-"+platform+"-*.tgz"))
	}
	npmCLI(t, "npm").Run(line...).Exits(0)
	if runtime.GOOS != "windows" {
		prefix = filepath.Join(prefix, "bin")
	}
	command, err := exec.LookPath(filepath.Join(prefix, "leasereap"))
	rig.Must(t, err)
	return command
}

func TestPackageNpm(t *testing.T) {
	wantLauncherWorks(t, npmCLI(t, installFromNpm(t, npmPlatform)))
}

func wantLauncherWorks(t *testing.T, cli *rig.CLI) {
	t.Helper()
	dir := rig.NewFolder(t)
	path := filepath.Join(dir.Path, "job.lock")
	suite.WantOutput(t, cli.Run(suite.Holding(path, "say=a b", "warn=c", "exit=42")...).Exits(42), "a b\n", "c\n")
	cli.Run(suite.Around([]string{"run", dir.Path}, "exit=7")...).Exits(7)
	dir.HoldsOnly()

	agent := suite.StartAgent(t, cli, cli.Program[0], "acquire", path)
	suite.WantClaim(t, path, agent.Pid)
	cli.Run("acquire", path).Exits(suite.ExitBusy)
	agent.Kill()
	suite.WantStory(t, cli.Sweep(dir.Path).Exits(0).Events(), path, suite.ReclaimedMissing)
	cli.Run("acquire", path).Exits(0)
	suite.WantClaim(t, path, os.Getpid())
	cli.Run("release", path).Exits(0)
	dir.HoldsOnly()

	suite.WantText(t, cli.Run("service", "print").Exits(0).Stdout, filepath.Join("@leasereap", npmPlatform, "leasereap"))
}

func TestPackageNpxIsNoOwner(t *testing.T) {
	npm, npx := npmCLI(t, "npm"), npmCLI(t, "npx")
	suite.Put(t, filepath.Join(npm.Home, "package.json"), "{}")
	npm.Run("install", "--ignore-scripts", distFile(t, "leasereap-[0-9]*.tgz"), distFile(t, "leasereap-"+npmPlatform+"-*.tgz")).Exits(0)
	npx.Home = npm.Home
	path := filepath.Join(npm.Home, "job.lock")
	npx.Run("leasereap", "acquire", path).Exits(0)
	suite.WantClaim(t, path, os.Getpid())
}

func TestPackageNpmWithoutItsBinary(t *testing.T) {
	r := npmCLI(t, installFromNpm(t)).Run("version").Exits(127)
	suite.WantText(t, r.Stderr, "@leasereap/"+npmPlatform, "is missing")
}
