package git

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/watcher/process"
)

// A lock of git's names no owner, and `git commit` waits for its editor with the lock closed.
// What is left to go by is that its owner is a git which works on that file, and is older than it.

// Lock is one of git's locks.
type Lock struct {
	Path    string
	Written time.Time
	// User is the uid of the process that made it, or "" if its file does not tell.
	User string
}

// PossibleOwners lists the running gits that may own the lock, and the hooks and editors that
// have been given it as their index.
func (l Lock) PossibleOwners() (owners []process.Details) {
	folder, name := filepath.Split(l.Path)
	for _, pid := range process.PIDs() {
		info := process.Inspect(pid)
		if info.State != process.Running {
			continue
		}
		worksOnIt := name == "index.lock" && pid != os.Getpid() && indexIn(folder, pid) == name
		if !worksOnIt && !isGit(info.Name) {
			continue
		}
		if p, ok := process.Describe(pid); ok && (worksOnIt || l.mayBeOwnedBy(p)) {
			owners = append(owners, p)
		}
	}
	return owners
}

func isGit(program string) bool {
	program = strings.TrimSuffix(strings.ToLower(program), ".exe")
	return program == "git" || strings.HasPrefix(program, "git-")
}

// takeNoLock are commands that only read, and may run for long: under a pager, or for an editor.
var takeNoLock = []string{
	"annotate", "blame", "cat-file", "check-attr", "check-ignore", "credential-cache--daemon", "for-each-ref", "fsmonitor--daemon",
	"grep", "help", "log", "ls-files", "ls-tree", "rev-list", "shortlog", "show", "show-ref", "whatchanged",
}

// leaveTheIndex are commands that may run for long, and lock only refs or the config.
var leaveTheIndex = []string{"branch", "config", "fetch", "push", "reflog", "remote", "tag"}

func (l Lock) mayBeOwnedBy(git process.Details) bool {
	command, settings := parseCommandLine(git.Args, process.Environ(git.PID))
	otherUser := l.User != "" && git.User != "" && git.User != l.User
	takesNone := slices.Contains(takeNoLock, command) || filepath.Base(l.Path) == "index.lock" && slices.Contains(leaveTheIndex, command)
	return !otherUser && !takesNone && MayHaveMade(git, l.Written) && l.mayBeUsedBy(git, command, settings)
}

// MayHaveMade reports whether a process may be older than a file. It judges the file as if that
// named the process, which allows for steps of the clock.
func MayHaveMade(p process.Details, written time.Time) bool {
	clock := process.Now()
	facts := leases.Facts{
		Site:      leases.Site{OS: runtime.GOOS},
		Clock:     leases.Clock{Drift: clock.Drift, DriftKnown: clock.DriftKnown, DriftIsMinimum: clock.DriftIsMinimum},
		Processes: []leases.Process{{PID: p.PID, Started: p.Started}},
	}
	return len(leases.Suspects(leases.Record{Owner: leases.Owner{PID: p.PID}, Written: written}, facts)) > 0
}

// mayBeUsedBy holds unless we can tell that the git has another index, or another repository.
func (l Lock) mayBeUsedBy(git process.Details, command string, settings map[string]string) bool {
	root := process.Root(git.PID)
	cwd, err := process.Cwd(git.PID)
	if err != nil {
		return true
	}
	named := func() bool { return l.liesBelowAny(root, cwd, append([]string{"."}, git.Args...)) }
	if (command == "clone" || command == "init") && named() { // they work on a repository that they make
		return true
	}
	switch index, name := settings["GIT_INDEX_FILE"], filepath.Base(l.Path); {
	case index == "":
	case !filepath.IsAbs(index), l.isFor(root + index):
		return true
	case name == "index.lock":
		return false
	}
	theirs, known := directoryOf(root, cwd, settings)
	ours, found := directoryAbove("", filepath.Dir(l.Path))
	switch {
	case !known && settings["GIT_DIR"]+settings["GIT_COMMON_DIR"]+settings["GIT_WORK_TREE"] == "":
		return named()
	case !known || !found:
		return true
	case filepath.Base(l.Path) == "index.lock":
		return os.SameFile(theirs.own, ours.own)
	default:
		return os.SameFile(theirs.common, ours.common)
	}
}

// liesBelowAny takes paths as a process in cwd gives them.
func (l Lock) liesBelowAny(root, cwd string, paths []string) bool {
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(cwd, path)
		}
		theirs, err := os.Stat(root + path)
		for below, dir := l.Path, filepath.Dir(l.Path); err == nil && dir != below; below, dir = dir, filepath.Dir(dir) {
			if ours, _ := os.Stat(dir); os.SameFile(theirs, ours) {
				return true
			}
		}
	}
	return false
}

// isFor reports whether the lock may be that of an index. A hook is given the lock itself as its index.
func (l Lock) isFor(index string) bool {
	theirs, err := os.Stat(filepath.Dir(index))
	ours, _ := os.Stat(filepath.Dir(l.Path))
	name := filepath.Base(index)
	return err != nil || os.SameFile(theirs, ours) && slices.Contains([]string{name, name + ".lock"}, filepath.Base(l.Path))
}

// directoryOf finds a git's directory. Once it has been told of a directory or a work tree, it
// may have left the folder that it started in, so only an absolute path tells.
func directoryOf(root, cwd string, settings map[string]string) (directory, bool) {
	switch dir := settings["GIT_DIR"]; {
	case settings["GIT_COMMON_DIR"] != "":
		return directory{}, false
	case filepath.IsAbs(dir):
		return directoryAt(root, dir)
	case dir != "" || settings["GIT_WORK_TREE"] != "":
		return directory{}, false
	default:
		return directoryAbove(root, cwd)
	}
}

// parseCommandLine returns git's command, and its environment as its options change that.
func parseCommandLine(args, environment []string) (command string, settings map[string]string) {
	settings = map[string]string{}
	for _, pair := range environment {
		key, value, _ := strings.Cut(pair, "=")
		settings[key] = value
	}
	if len(args) == 0 || strings.HasPrefix(filepath.Base(args[0]), "git-") {
		return "", settings
	}
	for i := 1; i < len(args); i++ {
		option, value, joined := strings.Cut(args[i], "=")
		if !strings.HasPrefix(option, "-") {
			return args[i], settings
		}
		takesValue := slices.Contains([]string{"-c", "-C", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source", "--super-prefix"}, option)
		if takesValue && !joined && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch option {
		case "--git-dir":
			settings["GIT_DIR"] = value
		case "--work-tree":
			settings["GIT_WORK_TREE"] = value
		}
	}
	return "", settings
}
