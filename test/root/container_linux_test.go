package root

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
	"github.com/leasereap/leasereap/watcher/process"
)

const (
	debianKernel = "6.1.0-40-amd64"
	wslKernel    = "6.6.87.2-microsoft-standard-WSL2"
)

// childSystem is how a child pid namespace looks from inside.
type childSystem struct {
	kernel        string            // its release
	init, command string            // the name and the command line of pid 1
	files         map[string]string // on its root
	overlay       bool              // its root is an overlay
}

// enter makes an isolated test's namespace look like s, on a root of its own so
// that no sign of a container around the tests shows.
func (s childSystem) enter(t *testing.T) *rig.CLI {
	t.Helper()
	binary, err := os.ReadFile(rig.Binary(t))
	rig.Must(t, err)
	// Not rig.TempDir, whose clean-up would descend into the mounts.
	root, err := os.MkdirTemp("", "root")
	rig.Must(t, err)
	rig.Mount(t, "tmpfs", root, "tmpfs", 0, "")
	folder := func(name string) string { return rig.MakeFolder(t, filepath.Join(root, name)).Path }
	if s.overlay {
		layers := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", folder("lower"), folder("upper"), folder("work"))
		root = folder("merged")
		rig.Mount(t, "overlay", root, "overlay", 0, layers)
	}
	for _, libraries := range []string{"/lib", "/lib64"} { // A build with the race detector needs them.
		if rig.Exists(libraries) {
			rig.Mount(t, libraries, folder(libraries), "", unix.MS_BIND, "")
			rig.Mount(t, "", folder(libraries), "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
		}
	}
	rig.Mount(t, "/proc", folder("proc"), "", unix.MS_BIND, "")
	rig.Mount(t, os.DevNull, suite.Put(t, root+os.DevNull, ""), "", unix.MS_BIND, "")
	rig.Must(t, unix.Chroot(root))
	rig.Must(t, os.Chdir("/"))
	rig.Must(t, os.Setenv("TMPDIR", rig.MakeFolder(t, "/tmp").Path))

	rig.Must(t, os.WriteFile("/proc/1/comm", []byte(s.init), 0))
	rig.Mount(t, suite.Put(t, "/cmdline", s.command+"\x00"), "/proc/1/cmdline", "", unix.MS_BIND, "")
	rig.Mount(t, suite.Put(t, "/osrelease", s.kernel+"\n"), "/proc/sys/kernel/osrelease", "", unix.MS_BIND, "")
	for path, content := range s.files {
		suite.Put(t, path, content)
	}
	cli := rig.NewCLI(t)
	cli.Program, cli.PidSpace = []string{"/leasereap"}, ""
	rig.Must(t, os.WriteFile(cli.Program[0], binary, 0o755))
	return cli
}

// From inside, a live process of the host looks like a pid that nothing has.
func TestWhichFoldersOfAChildNamespaceAreInDoubt(t *testing.T) {
	t.Parallel()
	const freed, doubted = suite.ReclaimedMissing, "lease-unknown other-namespace"
	manager := func(name string) map[string]string { return map[string]string{"/run/systemd/container": name + "\n"} }
	for name, c := range map[string]struct {
		childSystem
		onRoot, onMount string
	}{
		"sandbox":                   {childSystem{kernel: debianKernel, init: "bwrap"}, doubted, doubted},
		"application container":     {childSystem{kernel: debianKernel, init: "sh", overlay: true}, freed, doubted},
		"podman with systemd":       {childSystem{kernel: debianKernel, init: "systemd", overlay: true}, freed, doubted},
		"LXC with systemd":          {childSystem{kernel: debianKernel, init: "systemd"}, freed, doubted},
		"LXC with OpenRC":           {childSystem{kernel: debianKernel, init: "openrc-init"}, freed, doubted},
		"LXC with SysV init":        {childSystem{kernel: debianKernel, init: "init", command: "/sbin/init"}, freed, doubted},
		"sandbox with an /init":     {childSystem{kernel: debianKernel, init: "init", command: "/init"}, doubted, doubted},
		"WSL2":                      {childSystem{kernel: wslKernel, init: "init(Ubuntu)", command: "/init"}, freed, freed},
		"WSL2 with its older init":  {childSystem{kernel: wslKernel, init: "init", command: "/init"}, freed, freed},
		"WSL2 with systemd":         {childSystem{kernel: wslKernel, init: "systemd", files: manager("wsl")}, freed, freed},
		"sandbox in WSL2":           {childSystem{kernel: wslKernel, init: "bwrap", files: manager("wsl")}, doubted, doubted},
		"podman in WSL2":            {childSystem{kernel: wslKernel, init: "systemd", files: map[string]string{"/run/.containerenv": ""}}, freed, doubted},
		"Docker Desktop":            {childSystem{kernel: wslKernel, init: "systemd", files: map[string]string{"/.dockerenv": ""}}, freed, doubted},
		"nspawn in WSL2":            {childSystem{kernel: wslKernel, init: "systemd", files: manager("systemd-nspawn")}, freed, doubted},
		"LXC with OpenRC in WSL2":   {childSystem{kernel: wslKernel, init: "openrc-init"}, freed, doubted},
		"pod with an /init in WSL2": {childSystem{kernel: wslKernel, init: "init", command: "/init", overlay: true}, freed, doubted},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Isolate(t, func() {
				cli := c.enter(t)
				// The bind mount keeps the root's device number and filesystem type.
				rig.Mount(t, rig.MakeFolder(t, "/host").Path, rig.MakeFolder(t, "/bound").Path, "", unix.MS_BIND, "")
				rig.Mount(t, "tmpfs", rig.MakeFolder(t, "/volume").Path, "tmpfs", 0, "")
				for dir, want := range map[string]string{"/own": c.onRoot, "/bound": c.onMount, "/volume": c.onMount} {
					path := suite.Backdate(t, suite.Put(t, dir+"/app.pid", "5000\n"), time.Minute)
					suite.WantStory(t, cli.Sweep("pidfile="+dir).Exits(0).Events(), path, want)
					if kept := rig.Exists(path); kept != (want == doubted) {
						t.Errorf("%s: kept is %v after %q", path, kept, want)
					}
				}
				if whole := strings.Contains(cli.Run("doctor").Exits(0).Stdout, "a whole system"); whole != (c.onMount == freed) {
					t.Errorf("doctor calls it a whole system: %v", whole)
				}
			})
		})
	}
}

// WSL2 starts a distribution as a machine boots, so its drift reads low too.
func TestClockMarginInAChildNamespace(t *testing.T) {
	t.Parallel()
	const uncertain = "lease-unknown clock-uncertain"
	for name, c := range map[string]struct {
		childSystem
		want string
	}{
		"container": {childSystem{kernel: wslKernel, init: "sh", overlay: true}, suite.ReclaimedReused},
		"WSL2":      {childSystem{kernel: wslKernel, init: "init(Ubuntu)"}, uncertain},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Isolate(t, func() {
				cli := c.enter(t)
				if process.Now().Drift < -time.Second { // On a busy host the namespace was slow to start.
					c.want = uncertain
				}
				path := suite.Backdate(t, suite.Put(t, "/own/app.pid", suite.PIDLine(rig.StartOwner(t).Identity)), 20*time.Second)
				suite.WantStory(t, cli.Sweep("pidfile=/own").Exits(0).Events(), path, c.want)
			})
		})
	}
}
