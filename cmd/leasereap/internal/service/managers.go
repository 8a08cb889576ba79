package service

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/leasereap/leasereap/leases/system"
)

// DetachFlag is the hidden flag of watch that must call DetachConsole. Installed tasks use it.
const DetachFlag = "detach-console"

// manager is where a service manager keeps the definition, and the commands that
// control the service.
type manager struct {
	file         string
	mode         os.FileMode
	events       string   // a default for --events, for managers that do not collect stdout
	watchFlags   []string // further flags that watch needs under this manager
	logger       string   // the file of runit's log service
	start, stop  [][]string
	replace      [][]string // stops the old service on a reinstall, if start does not
	loaded       []string   // succeeds while the job is loaded; set if stop and replace do not wait
	pid          func() int // of the running watch, or 0
	journal      []string   // prints the last events, where events is ""
	afterRemoval [][]string // run after the file is removed
}

func managerFor(name string, data *templateData) (manager, error) {
	home, noHome := os.UserHomeDir()
	if data.System && name != "systemd" {
		return manager{}, errors.New("--system is for systemd alone")
	}
	switch name {
	case "systemd":
		dir, scope := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "systemd", "user"), "--user"
		unit := "--user-unit"
		if data.System {
			dir, scope, unit, noHome = "/etc/systemd/system", "--system", "--unit", nil
		}
		reload := []string{"systemctl", scope, "daemon-reload"}
		return manager{
			file: filepath.Join(dir, "leasereap.service"), mode: 0o644,
			start:        [][]string{reload, {"systemctl", scope, "enable", "leasereap.service"}, {"systemctl", scope, "restart", "leasereap.service"}},
			stop:         [][]string{{"systemctl", scope, "disable", "--now", "leasereap.service"}},
			afterRemoval: [][]string{reload},
			pid: func() int {
				return numberAfter(ask("systemctl", scope, "show", "-p", "MainPID", "leasereap.service"), "MainPID=")
			},
			journal: []string{"journalctl", unit + "=leasereap.service", "-n", "100", "-o", "cat", "--no-pager"},
		}, noHome
	case "launchd":
		file, domain := filepath.Join(home, "Library", "LaunchAgents", "leasereap.plist"), fmt.Sprint("gui/", os.Getuid())
		data.Stderr = filepath.Join(home, "Library", "Logs", "leasereap.log")
		bootout := [][]string{{"launchctl", "bootout", domain, file}}
		return manager{
			file: file, mode: 0o644, events: filepath.Join(home, "Library", "Logs", "leasereap", "events.jsonl"),
			start: [][]string{{"launchctl", "bootstrap", domain, file}},
			stop:  bootout, replace: bootout,
			loaded: []string{"launchctl", "print", domain + "/leasereap"},
			pid:    func() int { return numberAfter(ask("launchctl", "print", domain+"/leasereap"), "\tpid = ") },
		}, noHome
	case "termux":
		data.Prefix = system.Prefix()
		data.Stderr = filepath.Join(data.Prefix, "var", "log", "sv", "leasereap") // where termux-services keeps its logs
		dir := filepath.Join(data.Prefix, "var", "service", "leasereap")          // sv finds a bare name only if SVDIR is set
		return manager{
			file: filepath.Join(dir, "run"), mode: 0o700,
			events: filepath.Join(data.Prefix, "var", "log", "leasereap", "events.jsonl"),
			logger: filepath.Join(dir, "log", "run"),
			// runsvdir starts a new runsv by itself, and only a new one notices a new logger.
			replace: [][]string{{"sv", "exit", dir}},
			pid:     func() int { return runitPID(dir) },
		}, nil
	case "windows":
		data.User = strings.TrimPrefix(os.Getenv("USERDOMAIN")+`\`+cmp.Or(os.Getenv("USERNAME"), os.Getenv("USER")), `\`)
		dir := filepath.Join(cmp.Or(os.Getenv("LOCALAPPDATA"), filepath.Join(home, "AppData", "Local")), "leasereap")
		file := filepath.Join(dir, "task.xml")
		end := []string{"schtasks", "/End", "/TN", "leasereap"}
		return manager{
			file: file, mode: 0o644, events: filepath.Join(dir, "events.jsonl"),
			watchFlags: []string{"--" + DetachFlag, filepath.Join(dir, "leasereap.log")},
			start:      [][]string{{"schtasks", "/Create", "/F", "/TN", "leasereap", "/XML", file}, {"schtasks", "/Run", "/TN", "leasereap"}},
			stop:       [][]string{end, {"schtasks", "/Delete", "/F", "/TN", "leasereap"}},
			replace:    [][]string{end},
			pid:        func() int { return taskPID(filepath.Join(dir, "leasereap.log")) },
		}, noHome
	}
	return manager{}, fmt.Errorf("--manager: expected systemd, launchd, termux or windows, got %q", name)
}

// NativeManager names the service manager of this OS.
func NativeManager() string {
	return cmp.Or(map[string]string{"darwin": "launchd", "android": "termux", "windows": "windows"}[runtime.GOOS], "systemd")
}
