package early

import (
	"syscall"
	"unsafe"
)

// holdLock is the lock holder: __lock-holder REPORTS LOCK ARG..., where the ARGs are the paused
// child's. LOCK is 0 if there is none.
//
// It is the command's parent, and keeps the lease's lock even if the command closes its own
// descriptors. If a signal ends the command, it keeps the lock until every descendant has exited;
// as a subreaper it adopts them all. It sends hold two numbers: the command's pid, and later its
// wait status.
func holdLock(reports, lock int, argv []string) {
	const setChildSubreaper = 36
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0) // emulators may lack it
	syscall.CloseOnExec(reports)
	command, err := syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{Env: syscall.Environ(), Files: []uintptr{0, 1, 2}})
	if err != nil {
		_, _ = syscall.Write(2, []byte("leasereap: exec: "+err.Error()+"\n"))
		syscall.Exit(1)
	}
	// This comes after the fork, or the command would inherit these settings. In a session of our
	// own, we survive a kill of the job's process group, and take no part in job control.
	for sig := syscall.Signal(1); sig <= lastSignal; sig++ {
		if sig != syscall.SIGCHLD && sig != syscall.SIGURG { // wait needs the one, and Go the other
			setAction(sig, ignored)
		}
	}
	_, _ = syscall.Setsid()
	_ = syscall.Chdir("/")
	closeInherited(lock)
	_ = report(reports, int32(command)) // hold may be dead
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WALL, nil)
		if err == syscall.ECHILD {
			break
		} else if pid != command {
			continue
		}
		// hold kills us when it releases the lease. If the write fails, hold is dead, and we
		// keep the lock for the descendants only if a signal ended the command.
		bySignal := status.Signaled() || status.ExitStatus() > 128 && status.ExitStatus() <= 128+lastSignal
		if report(reports, int32(status)) != nil && !bySignal {
			break
		}
		command = 0 // a descendant may get its pid
	}
	// Release the lock now, since the kernel would free our memory first when we exit. Then
	// delay the exit, so that it does not take CPU from the next holder.
	syscall.Close(lock)
	_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 10e6}, nil)
	syscall.Exit(0)
}

const lastSignal = 64

func report(fd int, n int32) error {
	_, err := syscall.Write(fd, (*[4]byte)(unsafe.Pointer(&n))[:])
	return err
}

// closeInherited closes every inherited descriptor except keep, or all of them if keep
// is 0. A reader of hold's output would otherwise see no EOF until we exit.
func closeInherited(keep int) {
	dir, err := syscall.Open("/proc/self/fd", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer syscall.Close(dir)
	var buffer [4096]byte
	for {
		n, _ := syscall.ReadDirent(dir, buffer[:])
		if n <= 0 {
			return
		}
		_, _, names := syscall.ParseDirent(buffer[:n], -1, nil)
		for _, name := range names {
			fd := number(name)
			flags, _, errno := syscall.RawSyscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_GETFD, 0)
			if errno == 0 && flags&syscall.FD_CLOEXEC == 0 && (fd != keep || keep == 0) {
				syscall.Close(fd)
			}
		}
	}
}
