//go:build rig

package release

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

var packagedFiles = []string{
	"/usr/bin/leasereap", "/usr/lib/systemd/system/leasereap.service", "/usr/lib/systemd/user/leasereap.service",
	"/usr/share/man/man1/leasereap.1.gz", "/usr/share/bash-completion/completions/leasereap",
	"/usr/share/fish/vendor_completions.d/leasereap.fish", "/usr/share/doc/leasereap/docs/services.md",
}

// wantInstalledWorks has program free a dead owner's lease and keep a live one's.
func wantInstalledWorks(t *testing.T, program ...string) *rig.CLI {
	t.Helper()
	cli, dir := rig.NewCLI(t), rig.NewFolder(t)
	cli.Program = program
	owner := rig.StartOwner(t)
	lease, live := dir.Take("dies", owner.Identity), dir.Take("lives", rig.StartOwner(t).Identity)
	w := cli.Watch(dir.Path)
	owner.Kill()
	suite.WantFreed(t, w, dir, lease)
	suite.WantStory(t, w.Stop(), lease.Path, suite.ReclaimedExited)
	dir.HoldsOnly(live)
	return cli
}

func TestPackageDeb(t *testing.T) {
	root := rig.TempDir(t)
	suite.Put(t, root+"/var/lib/dpkg/status", "")
	dpkg := func(args ...string) {
		// Slim images tell dpkg to leave out manuals.
		toolOutput(t, root, "dpkg", append([]string{"--root=" + root, "--log=" + root + "/log", "--force-not-root", "--force-bad-path", "--force-script-chrootless", "--path-include=*"}, args...)...)
	}
	deb := distFile(t, "*_"+runtime.GOARCH+".deb")
	dpkg("--install", deb)
	for _, file := range packagedFiles {
		suite.WantKept(t, root+file)
	}
	if rig.Exists(root + "/etc") {
		t.Error("the package enabled a unit")
	}
	unit := toolOutput(t, root, "cat", "usr/lib/systemd/user/leasereap.service")
	suite.WantText(t, unit, "ExecStart=/usr/bin/leasereap watch\n")
	if strings.Contains(unit, "Environment=") {
		t.Errorf("the unit has the builder's environment:\n%s", unit)
	}

	program := root + "/usr/bin/leasereap"
	version := strings.Fields(wantInstalledWorks(t, program).Run("version").Exits(0).Stdout)[1]
	distFile(t, "leasereap_"+strings.TrimPrefix(version, "v")+"_linux_amd64.tar.gz")
	if version == "devel" {
		t.Error("the version is not stamped")
	}
	dpkg("--purge", "leasereap")
	if rig.Exists(program) {
		t.Error("the program outlived its package")
	}
}

func TestPackageGoInstall(t *testing.T) {
	repo, err := filepath.Abs("../..")
	rig.Must(t, err)
	dir := rig.TempDir(t)
	toolOutput(t, dir, "git", "clone", "--depth=1", "file://"+repo, "clone")
	t.Setenv("GOBIN", dir)
	toolOutput(t, dir+"/clone", "go", "install", "./cmd/leasereap")
	// A shallow clone still has a version to stamp.
	stamp := strings.TrimSpace(toolOutput(t, dir+"/clone", "git", "describe", "--tags", "--always"))
	suite.WantText(t, toolOutput(t, dir+"/clone", "env", "-u", "MAKEFLAGS", "-u", "VERSION", "make", "-n", "build"), "main.stamp="+stamp)
	rig.Must(t, os.RemoveAll(dir+"/clone"))
	wantInstalledWorks(t, dir+"/leasereap")
}

func TestPackageChecksums(t *testing.T) {
	dist := rig.MakeFolder(t, filepath.Dir(distFile(t, "SHA256SUMS")))
	out := toolOutput(t, dist.Path, "sha256sum", "--strict", "--check", "SHA256SUMS")
	if checked, files := strings.Count(out, "\n"), dist.Names(); checked != len(files)-1 {
		t.Errorf("checked %d of %q", checked, files)
	}
}

func TestPackageRPM(t *testing.T) {
	for _, arch := range []string{"x86_64", "aarch64"} {
		dir := rig.TempDir(t)
		files := strings.Fields(toolOutput(t, dir, "rpm", "--dbpath", dir, "-qlp", distFile(t, "*."+arch+".rpm")))
		for _, file := range packagedFiles {
			if !slices.Contains(files, file) {
				t.Errorf("the %s package lacks %s", arch, file)
			}
		}
	}
}

func TestPackageArchives(t *testing.T) {
	shared := []string{"/LICENSE\n", "/README.md\n", "/leasereap.1\n", "/completions/leasereap.bash\n", "/completions/_leasereap\n"}
	suite.WantText(t, toolOutput(t, "", "unzip", "-l", distFile(t, "*_windows_amd64.zip")), append(shared, "/leasereap.exe\n")...)
	for _, target := range []string{"android_arm64", "darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64"} {
		suite.WantText(t, toolOutput(t, "", "tar", "-tf", distFile(t, "*_"+target+".tar.gz")), append(shared, "/leasereap\n")...)
	}
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		dir := rig.TempDir(t)
		toolOutput(t, dir, "tar", "--strip-components=1", "-xf", distFile(t, "*_linux_"+arch+".tar.gz"))
		toolOutput(t, dir, "dpkg-deb", "-x", distFile(t, "*_"+arch+".deb"), ".")
		toolOutput(t, dir, "cmp", "leasereap", "usr/bin/leasereap")
		binary, err := elf.Open(dir + "/leasereap")
		rig.Must(t, err)
		if binary.Machine != machine || binary.Section(".interp") != nil {
			t.Errorf("want a static binary for %v", machine)
		}
		rig.Must(t, binary.Close())
	}
}

// toolOutput runs a program in dir, and ends the test if it fails.
func toolOutput(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	rig.Need(t, name)
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", name, args, err, out)
	}
	return string(out)
}
