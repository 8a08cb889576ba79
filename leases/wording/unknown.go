package wording

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
)

// doubt says why a record is unknown.
func doubt(reason leases.Reason, pid int, r leases.Record, f leases.Facts) string {
	switch {
	case r.Problem != "":
		return r.Problem
	case reason == leases.LockHeld:
		return "its owner seems gone, but another process has it open or locked, or may own it"
	case reason == leases.Hidden:
		return fmt.Sprintf("we may not look at the process with pid %d", pid)
	case reason == leases.ClockUncertain:
		return fmt.Sprintf("process %d looks younger than the record, but a step of the clock could explain that", pid)
	case !canVouch(r, f):
		return fmt.Sprintf("pid %d is of another machine or operating system", pid)
	case f.Siblings.Present(), f.Claim == leases.ClaimedBySibling:
		return fmt.Sprintf("another container uses this folder, and pid %d may be of a process there", pid)
	case reason == leases.OtherHost:
		return fmt.Sprintf("pid %d is of the host %q, and this is %q", pid, r.Owner.Host, f.Host)
	case f.Exported() && reason == leases.SharedVolume:
		return fmt.Sprintf("this machine exports the folder, and pid %d may be of another machine", pid)
	case reason == leases.SharedVolume:
		return fmt.Sprintf("the folder may be shared, and pid %d may be of another machine", pid)
	case r.Owner.Namespace != "":
		return fmt.Sprintf("pid %d is of another pid namespace", pid)
	case f.UserVisibility == leases.Invisible && !f.Exposed():
		return fmt.Sprintf("/proc hides the processes of the file's user, and pid %d may be of one in a container", pid)
	case f.OS == "windows":
		return fmt.Sprintf("we never saw pid %d run, and it may be one of Git Bash or Cygwin", pid)
	default:
		return fmt.Sprintf("we run in a container or sandbox, and pid %d may be of a process outside it", pid)
	}
}

// canVouch reports whether --pid-space shared could lift the record's doubt.
func canVouch(r leases.Record, f leases.Facts) bool {
	f.PIDSpace, f.Siblings = leases.SharedPIDSpace, leases.NoSibling
	return leases.Judge(r, f).Reason != leases.OtherHost
}

// remedy says what would let us judge an unknown record, or "".
func remedy(reason leases.Reason, r leases.Record, f leases.Facts) string {
	switch {
	case r.Problem != "", reason == leases.ClockUncertain:
		return ""
	case reason == leases.LockHeld:
		return "it is freed once that process closes it"
	case reason == leases.Hidden:
		return "run leasereap as that process's user or as root, or wait for it to exit"
	case !canVouch(r, f):
		return "run leasereap there"
	case f.Siblings.Present() && f.PIDSpace == leases.SharedPIDSpace:
		return "--pid-space shared is suspended until that container ends"
	case f.Siblings.Present(), f.Claim == leases.ClaimedBySibling:
		return "it is judged again once that container ends"
	case f.OS == "windows" && reason == leases.OtherNamespace && r.Owner.Namespace == "":
		return "if no such program writes here, say so with --pid-space shared, or native_pids in the format"
	case f.Exposed() && !f.Remote():
		return "use --pid-space shared if nothing outside writes here"
	default:
		return "if every writer is visible from here, say so with --pid-space shared"
	}
}

// NonRecord is what lies at a path that has no record.
type NonRecord uint8

// What may lie there.
const (
	Missing NonRecord = iota
	OtherFile
	Undecodable // this and the next two are files that are named as a lock
	BrokenJSON
	NoPID
	OtherFolder
	FolderOfRecords
)

// NoRecord says that a path has no record.
func NoRecord(path string, found NonRecord) string {
	switch {
	case found == Missing && strings.Contains(filepath.Base(path), "#"):
		return path + " is missing: there is no such file, nor such a row in a table that a format knows"
	case found == Missing:
		return path + " is missing: there is no such file or folder"
	case found == Undecodable:
		return path + " is no record that we can read: it " + formats.HasNUL
	case found == BrokenJSON:
		return path + " is no record that we can read: it starts as JSON, but is not valid JSON"
	case found == NoPID:
		return path + " is no record of a known format: it has no pid where we look for one, or that is no whole number"
	case found == FolderOfRecords:
		return path + " is a folder, and no record of a known format; 'leasereap scan' on it lists the records in it"
	case found == OtherFolder:
		return path + " is a folder, and no record of a known format"
	default:
		return path + " is no record of a known format"
	}
}
