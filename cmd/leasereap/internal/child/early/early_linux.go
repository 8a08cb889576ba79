// Package early runs hold's two helper processes before the rest of the program is initialised,
// which would take longer than all their work. Go initialises a package as soon as those that it
// imports are, so this one may import nothing that needs package os.
package early

import (
	"runtime"
	"syscall"
	"unsafe"
)

// The first arguments by which hold starts this program again.
const (
	PausedChild = "__paused-child"
	LockHolder  = "__lock-holder"
)

// init returns for any other command line, and for whatever it leaves to package child.
func init() {
	if runtime.GOOS == "android" { // it has no lock holder, and starts programs in its own way
		return
	}
	switch args := commandLine(); {
	case len(args) < 5:
	case args[1] == PausedChild && isNumber(args[2]):
		becomeCommand(number(args[2]), args[3], args[4:])
	case args[1] == LockHolder && isNumber(args[2]) && isNumber(args[3]):
		holdLock(number(args[2]), number(args[3]), append(args[:1:1], args[4:]...))
	}
}

// commandLine stands in for os.Args.
func commandLine() (args []string) {
	fd, err := syscall.Open("/proc/self/cmdline", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	var word []byte
	var buffer [4096]byte
	for {
		n, err := syscall.Read(fd, buffer[:])
		if err != nil || n == 0 && len(word) > 0 { // it has been cut short
			return nil
		} else if n == 0 {
			return args
		}
		for _, c := range buffer[:n] {
			if c == 0 {
				args, word = append(args, string(word)), word[:0]
			} else {
				word = append(word, c)
			}
		}
	}
}

// number returns -1 for any text but digits.
func number(digits string) (n int) {
	for _, c := range digits {
		if c < '0' || c > '9' {
			return -1
		}
		n = 10*n + int(c-'0')
	}
	return n
}

func isNumber(text string) bool { return text != "" && number(text) >= 0 }

// becomeCommand waits until the pipe has a byte, and then runs the program. If it returns, the
// pipe is as it was, and package child finds out why.
func becomeCommand(pipe int, program string, argv []string) {
	for _, sig := range []syscall.Signal{
		syscall.SIGQUIT, syscall.SIGILL, syscall.SIGTRAP, syscall.SIGABRT, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGSEGV, syscall.SIGSYS, syscall.SIGSTKFLT,
	} {
		setAction(sig, byDefault) // Go would print its goroutines
	}
	const readable = 1 // POLLIN
	request := struct {
		fd           int32
		wanted, came int16
	}{fd: int32(pipe), wanted: readable}
	for errno := syscall.EINTR; errno == syscall.EINTR; {
		_, _, errno = syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&request)), 1, 0, 0, 0, 0)
	}
	if request.came&readable != 0 {
		syscall.CloseOnExec(pipe)
		_ = syscall.Exec(program, argv, syscall.Environ())
	}
}

// What a signal does: SIG_DFL and SIG_IGN.
const (
	byDefault = 0
	ignored   = 1
)

func setAction(sig syscall.Signal, handler uint64) {
	const maskSize = 8
	action := [4]uint64{handler}
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
}
