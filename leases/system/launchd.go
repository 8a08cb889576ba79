package system

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// UnderLaunchd reports whether this process is our launchd job, whose label launchd sets here.
func UnderLaunchd() bool { return os.Getenv("XPC_SERVICE_NAME") == "leasereap" }

// WouldPrompt reports whether macOS would ask the user before it lets us into a path, and hold
// us up until then. A terminal has its user's answer already, but a service has none.
func WouldPrompt(path string) bool {
	home, _ := os.UserHomeDir()
	return UnderLaunchd() && slices.ContainsFunc([]string{"Documents", "Desktop", "Downloads"}, func(name string) bool {
		return strings.HasPrefix(strings.ToLower(path)+"/", strings.ToLower(filepath.Join(home, name))+"/")
	})
}
