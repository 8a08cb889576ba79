//go:build rig

package release

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// nodeWithExecve returns the folder of a Node in which the launcher can become the binary.
func nodeWithExecve(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"node", "../../.cache/agents/conda/bin/node"} {
		if node, err := exec.LookPath(name); err == nil && exec.Command(node, "-e", "process.exit(+!process.execve)").Run() == nil {
			node, err = filepath.Abs(node)
			rig.Must(t, err)
			return filepath.Dir(node)
		}
	}
	rig.Lacking(t, "Node 22.15 or later")
	return ""
}

func TestPackageNpmLauncherBecomesTheBinary(t *testing.T) {
	cli := npmCLI(t, installFromNpm(t, npmPlatform))
	cli.Env = append(cli.Env, "PATH="+nodeWithExecve(t)+":"+os.Getenv("PATH"))
	wantLauncherWorks(t, cli)
	wantLauncherSignals(t, cli)
	h := suite.StartHolder(t, cli, cli.Path("job.lock"))
	if program, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", h.Pid)); filepath.Base(program) != "leasereap" {
		t.Errorf("the launcher's process runs %q (%v)", program, err)
	}
	h.End().Exits(0)
}

func TestPackageNpmLauncherStaysAsParent(t *testing.T) {
	cli := npmCLI(t, installFromNpm(t, npmPlatform))
	suite.Put(t, cli.Path("old-node.js"), "delete process.execve")
	cli.Env = append(cli.Env, "NODE_OPTIONS=--require="+cli.Path("old-node.js"))
	wantLauncherWorks(t, cli)
	wantLauncherSignals(t, cli)
	wantInstalledWorks(t, "env", cli.Env[len(cli.Env)-1], cli.Program[0])
}

func wantLauncherSignals(t *testing.T, cli *rig.CLI) {
	t.Helper()
	dir := rig.NewFolder(t)
	path := filepath.Join(dir.Path, "job.lock")
	cmd := cli.Command(suite.Holding(path, "trap", "say=up", "stay", "exit=7")...)
	cmd.SysProcAttr.Setpgid = true
	job := rig.StartJob(t, cmd)
	want := job.Line() + "\n"
	send := func(target int, sig unix.Signal) {
		rig.Must(t, unix.Kill(target, sig))
		job.Line()
		want += fmt.Sprintln(sig)
	}
	for _, sig := range []unix.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1} {
		send(job.Pid, sig)
		send(-job.Pid, sig)
		send(job.Pid, unix.SIGUSR2) // Its arrival shows that the launcher has dealt with the one before.
	}
	suite.WantOutput(t, job.End().Exits(7), want, "") // Each came once.

	for _, sig := range []unix.Signal{unix.SIGTERM, unix.SIGKILL, unix.SIGUSR1, unix.SIGPIPE} {
		cli.Run("hold", path, "--", "sh", "-c", fmt.Sprintf("kill -%d $$", sig)).EndsBy(sig)
	}
	dir.HoldsOnly()
}

func TestPackageNpmPlatforms(t *testing.T) {
	type manifest struct {
		Name, Version                 string
		OS, CPU                       []string
		Scripts, OptionalDependencies map[string]string
	}
	read := func(tarball string) (m manifest) {
		rig.Must(t, json.Unmarshal([]byte(toolOutput(t, "", "tar", "-xOf", tarball, "package/package.json")), &m))
		if len(m.Scripts) > 0 {
			t.Errorf("%s has scripts", m.Name)
		}
		return m
	}
	launcher := read(distFile(t, "leasereap-[0-9]*.tgz"))
	for platform, target := range map[string]string{
		"linux-x64": "linux/amd64", "linux-arm64": "linux/arm64", "android-arm64": "android/arm64",
		"darwin-x64": "darwin/amd64", "darwin-arm64": "darwin/arm64", "win32-x64": "windows/amd64",
	} {
		tarball, dir := distFile(t, "leasereap-"+platform+"-*.tgz"), rig.TempDir(t)
		if m := read(tarball); launcher.OptionalDependencies[m.Name] != m.Version || strings.Join(slices.Concat(m.OS, m.CPU), "-") != platform {
			t.Errorf("the package for %s is %+v, and the launcher wants %v", platform, m, launcher.OptionalDependencies)
		}
		toolOutput(t, dir, "tar", "-xf", tarball)
		goos, goarch, _ := strings.Cut(target, "/")
		suite.WantText(t, toolOutput(t, "", "go", "version", "-m", dir), "GOOS="+goos, "GOARCH="+goarch)
	}
}
