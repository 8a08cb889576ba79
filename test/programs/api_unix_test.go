//go:build unix

package programs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestAnotherModuleRunsTheExamples(t *testing.T) {
	t.Parallel()
	rig.Need(t, "go")
	const module = "github.com/leasereap/leasereap"
	checkout, err := filepath.Abs("../..")
	rig.Must(t, err)
	read := func(path string) string {
		text, err := os.ReadFile(filepath.Join(checkout, path))
		rig.Must(t, err)
		return string(text)
	}
	// With our own requirements it needs nothing that the module cache lacks.
	outside := rig.TempDir(t)
	suite.Put(t, filepath.Join(outside, "go.sum"), read("go.sum"))
	suite.Put(t, filepath.Join(outside, "go.mod"), regexp.MustCompile(`(?m)^module .*`).ReplaceAllString(read("go.mod"), "module example.test/daemon")+
		fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, checkout))
	var passes []string
	for _, name := range []string{"hold", "owner", "reaper"} {
		text := read(filepath.Join("leases", name, "example_test.go"))
		// One package, to link once.
		suite.Put(t, filepath.Join(outside, name+"_test.go"), regexp.MustCompile(`(?m)^package .*`).ReplaceAllString(text, "package daemon"))
		for _, match := range regexp.MustCompile(`(?m)^func (Example\w*)`).FindAllStringSubmatch(text, -1) {
			passes = append(passes, "--- PASS: "+match[1]+" ")
		}
	}
	cmd := exec.Command("go", "test", "-v", "-vet=off", "-count=1", "-ldflags=-s", ".")
	cmd.Dir, cmd.Env = outside, append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -mod=mod", "GOPROXY=off", "GOWORK=off")
	out, err := cmd.CombinedOutput()
	if err != nil || len(passes) == 0 {
		t.Fatalf("%d examples: %v\n%s", len(passes), err, out)
	}
	suite.WantText(t, string(out), passes...)
}

func TestPackageHoldLinksNoSidecar(t *testing.T) {
	t.Parallel()
	rig.Need(t, "go")
	out, err := exec.Command("go", "list", "-deps", "../../leases/hold", "../../leases/owner").Output()
	rig.Must(t, err)
	suite.WantText(t, string(out), "leases/internal/store")
	if heavy := regexp.MustCompile(`.*(sqlite|ebpf|netlink).*`).FindAllString(string(out), -1); len(heavy) > 0 {
		t.Errorf("its users link %q", heavy)
	}
}
