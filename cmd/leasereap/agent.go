package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/owner"
	"github.com/leasereap/leasereap/watcher/process"
)

const (
	// wrappers are shells and launchers, which exit with the hook that they run and
	// so cannot own a lease.
	wrappers = "sh ash bash busybox cmd csh dash fish ksh mksh nu powershell pwsh tcsh toybox yash zsh " +
		"chrt coreutils doas env flock ionice leasereap nice nohup runuser setpriv setsid stdbuf strace su sudo taskset time timeout unshare xargs"
	// hosts are service managers, terminals and the like. They outlive the programs
	// that they run, so a lease in their name would never be freed.
	hosts = "atd catatonit conmon containerd-shim cron crond docker-init dumb-init explorer init launchd login runsv " +
		"s6-supervise s6-svscan screen services sshd sshd-session supervisord svchost systemd tini tmux tmux: " +
		"alacritty foot ghostty gnome-terminal- iterm2 kitty konsole terminal wezterm-gui windowsterminal xfce4-terminal xterm"
)

var errNoAgent = errors.New("no ancestor can be the owner: all are shells, wrappers or system services; name one with --pid")

// upToAgent returns our ancestors, nearest first, up to the agent: the first that is
// not a shell or another wrapper. If there is no agent, it returns the wrappers and
// an error.
func upToAgent() (ancestors []leases.Owner, err error) {
	machine, err := process.Here()
	if err != nil {
		return nil, err
	}
	for child := process.Inspect(os.Getpid()); ; {
		parent := process.Inspect(child.Parent)
		if parent.State == process.Hidden {
			return ancestors, fmt.Errorf("our ancestor %d is hidden from us; name the owner with --pid", parent.PID)
		}
		o, err := owner.Identify(parent.PID)
		// Windows keeps a dead parent's pid, which a younger process may have now.
		if err != nil || parent.Start > child.Start || parent.PID == child.PID || isOneOf(hosts, parent) || parent.PID == 1 && (!machine.Contained || machine.SystemContainer) {
			return ancestors, errNoAgent
		}
		ancestors, child = append(ancestors, o), parent
		if !isOneOf(wrappers, parent) && !isNpmLauncher(process.Args(parent.PID)) {
			return ancestors, nil
		}
	}
}

func isOneOf(names string, p process.Info) bool {
	return slices.ContainsFunc([]string{p.Name, filepath.Base(process.Program(p.PID))}, func(name string) bool {
		name, _, _ = strings.Cut(strings.ToLower(name), " ")
		return slices.Contains(strings.Fields(names), strings.TrimSuffix(name, ".exe"))
	})
}
