package wording

import (
	"fmt"

	"github.com/leasereap/leasereap/leases"
)

// doubt says why a record is unknown.
func doubt(reason leases.Reason, pid int, r leases.Record, f leases.Facts) string {
	switch {
	case reason == leases.Unreadable:
		return r.Problem
	case reason == leases.LockHeld:
		return "its owner seems gone, but another process has its file open or locked"
	case reason == leases.Hidden:
		return fmt.Sprintf("we may not look at the process with pid %d", pid)
	case reason == leases.ClockUncertain:
		return fmt.Sprintf("process %d looks younger than the record, but a step of the clock could explain that", pid)
	case !canVouch(r, f):
		return fmt.Sprintf("pid %d is of another machine or operating system", pid)
	case f.Sibling, f.Claimed:
		return fmt.Sprintf("another container uses this folder, and pid %d may be of a process there", pid)
	case reason == leases.OtherHost:
		return fmt.Sprintf("pid %d is of the host %q, and this is %q", pid, r.Owner.Host, f.Host)
	case f.Exported && reason == leases.SharedVolume:
		return fmt.Sprintf("this machine exports the folder, and pid %d may be of another machine", pid)
	case reason == leases.SharedVolume:
		return fmt.Sprintf("the folder may be shared, and pid %d may be of another machine", pid)
	case r.Owner.Namespace != "":
		return fmt.Sprintf("pid %d is of another pid namespace", pid)
	case f.UserHidden && !f.Exposed:
		return fmt.Sprintf("/proc hides the processes of the file's user, and pid %d may be of one in a container", pid)
	case f.OS == "windows":
		return fmt.Sprintf("we never saw pid %d run, and it may be one of Git Bash or Cygwin", pid)
	default:
		return fmt.Sprintf("we run in a container or sandbox, and pid %d may be of a process outside it", pid)
	}
}

// canVouch reports whether --pid-space shared could lift the record's doubt.
func canVouch(r leases.Record, f leases.Facts) bool {
	f.Vouched, f.Sibling = true, false
	return leases.Judge(r, f).Reason != leases.OtherHost
}

// wayOut says what the user can do about an unknown record.
func wayOut(reason leases.Reason, r leases.Record, f leases.Facts) string {
	const byHand = "if you know that its owner is gone, remove it with 'leasereap free'"
	switch {
	case reason == leases.Unreadable:
		return byHand
	case reason == leases.LockHeld:
		return "it is freed once that process closes it"
	case reason == leases.Hidden:
		return "run leasereap as that process's user or as root, or wait for it to exit"
	case reason == leases.ClockUncertain:
		return "if that process is not its program, remove it with 'leasereap free'"
	case !canVouch(r, f):
		return "run leasereap there, or, " + byHand
	case f.Sibling && f.Vouched:
		return "--pid-space shared is suspended until that container ends"
	case f.Sibling, f.Claimed:
		return "it is judged again once that container ends; " + byHand
	case f.OS == "windows" && reason == leases.OtherNamespace && r.Owner.Namespace == "":
		return "if no such program writes here, say so with --pid-space shared, or native_pids in the format"
	case f.Exposed && !f.Remote:
		return byHand + ", or use --pid-space shared if nothing outside writes here"
	default:
		return "if every writer is visible from here, say so with --pid-space shared"
	}
}
