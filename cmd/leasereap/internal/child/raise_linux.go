package child

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const otherDumping = unix.SIGSTKFLT

// raiseWithDefaultAction kills this process with sig. It calls rt_sigaction directly,
// because package signal cannot remove Go's own handler.
func raiseWithDefaultAction(sig syscall.Signal) {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // our core file would replace the command's
	var action [4]uint64                             // SIG_DFL, with no flag and no mask
	const maskSize = 8
	if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0); errno == 0 || sig == unix.SIGKILL {
		runtime.LockOSThread()
		_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig) // to this thread, so that it acts before the call returns
	}
}
