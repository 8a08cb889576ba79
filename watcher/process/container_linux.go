package process

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

func namespace() string {
	name, _ := os.Readlink("/proc/self/ns/pid")
	return name
}

// contained reports whether we run in a container or sandbox.
var contained = sync.OnceValue(func() bool {
	name := namespace()
	return name != "" && name != InitialNamespace && !wslDistribution()
})

// wslDistribution reports whether our child pid namespace is a distribution of
// WSL2. The kernel's name is not enough: podman and Docker Desktop share it.
func wslDistribution() bool {
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	if !strings.Contains(strings.ToLower(string(release)), "microsoft") {
		return false
	}
	first := pid1Kind()
	return (first == wslInit || first == systemd) && !hasContainerMarker()
}

// hasContainerMarker looks for the files and mounts that container managers make. A
// marker that cannot be checked counts as present.
func hasContainerMarker() bool {
	for _, marker := range []string{"/run/.containerenv", "/.dockerenv"} {
		if _, err := os.Lstat(marker); !errors.Is(err, fs.ErrNotExist) {
			return true
		}
	}
	manager, err := os.ReadFile("/run/systemd/container")
	if !errors.Is(err, fs.ErrNotExist) && strings.TrimSpace(string(manager)) != "wsl" {
		return true
	}
	var root unix.Statfs_t
	return unix.Statfs("/", &root) != nil || root.Type == unix.OVERLAYFS_SUPER_MAGIC
}

// initKind classifies the program that runs as pid 1.
type initKind uint8

const (
	otherProgram initKind = iota // not a known init system, or hidden from us
	wslInit
	systemd
	otherInit
)

// bootsContainers reports whether p is the init of a system container. WSL's is
// not: outside WSL2, "/init" may be any sandbox's program.
func (p initKind) bootsContainers() bool { return p == systemd || p == otherInit }

func pid1Kind() initKind {
	name := Inspect(1).Name
	command, _ := os.ReadFile("/proc/1/cmdline")
	switch {
	case name == "systemd":
		return systemd
	case strings.HasPrefix(name, "init("), name == "init" && string(command) == "/init\x00":
		return wslInit
	case name == "openrc-init", name == "init" && strings.HasPrefix(string(command), "/sbin/init"):
		return otherInit
	default:
		return otherProgram
	}
}
