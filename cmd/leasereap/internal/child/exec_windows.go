package child

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
)

// inherit makes child inherit file, and returns its handle, or 0 for a nil file.
func inherit(child *exec.Cmd, file *os.File) (handle uintptr, closeCopy func(), err error) {
	if file == nil {
		return 0, func() {}, nil
	}
	child.SysProcAttr = &syscall.SysProcAttr{AdditionalInheritedHandles: []syscall.Handle{syscall.Handle(file.Fd())}}
	err = windows.SetHandleInformation(windows.Handle(file.Fd()), windows.HANDLE_FLAG_INHERIT, windows.HANDLE_FLAG_INHERIT)
	return file.Fd(), func() {}, os.NewSyscallError("SetHandleInformation", err)
}

// execProgram emulates exec. The lease names this process and not the program, so
// neither may outlive the other: we wait for the program, and a job object ends it
// if we are killed.
func execProgram(program string, argv []string) error {
	job, err := windows.CreateJobObject(nil, nil) // our exit closes it
	if err != nil {
		return cannotRun(os.NewSyscallError("CreateJobObject", err))
	}
	if err := limitJob(job, windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err != nil {
		return cannotRun(err)
	}
	// The program inherits our membership, so it never runs outside the job.
	if err := windows.AssignProcessToJobObject(job, windows.CurrentProcess()); err != nil {
		return cannotRun(os.NewSyscallError("AssignProcessToJobObject", err))
	}
	catchSignals()
	command, exit := startForeground(program, argv)
	if exit == nil {
		exit = exitOf(command)
	}
	if err := limitJob(job, 0); err != nil { // so that its background processes survive our exit
		output.Warn(err)
	}
	return exit
}

// limitJob sets a job's limits. It always allows a child to break away from the job.
func limitJob(job windows.Handle, flags uint32) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = flags | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK
	var pin runtime.Pinner // the call takes the address as a number
	pin.Pin(&limits)
	defer pin.Unpin()
	_, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	return os.NewSyscallError("SetInformationJobObject", err)
}
