package records

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/internal/git"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/watcher/process"
)

// programs applies to the locks of two programs, whose users hold nothing that the kernel shows.
func programs(s subject) []lifecycle.Candidates {
	var mayUse func(pid int) bool
	switch {
	case s.folder == nil:
		return nil
	case s.Name == "postmaster.pid": // back ends outlive a killed postmaster, and work in its data folder
		mayUse = func(pid int) bool {
			cwd, _ := process.Cwd(pid)
			return cwd == s.folder.Path && strings.HasPrefix(process.Inspect(pid).Name, "post")
		}
	case strings.HasPrefix(s.Name, "00LOCK"):
		mayUse = func(pid int) bool {
			return installsForR(pid) && slices.ContainsFunc(describe([]int{pid}), func(p process.Details) bool { return git.MayHaveMade(p, s.Written) })
		}
	default:
		return nil
	}
	pids := slices.DeleteFunc(process.PIDs(), func(pid int) bool { return !mayUse(pid) })
	return []lifecycle.Candidates{{Basis: lifecycle.RunsProgram, Processes: describe(pids), Coverage: s.coverage()}}
}

// installsForR knows R CMD INSTALL, and the R that it starts. install.packages runs that command too.
func installsForR(pid int) bool {
	return slices.ContainsFunc(process.Args(pid), func(arg string) bool {
		return filepath.Base(arg) == "INSTALL" || strings.HasPrefix(arg, "nextArg")
	})
}
