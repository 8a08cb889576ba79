package table

import "golang.org/x/sys/windows"

func tryLock(f descriptor, start, length int64) bool {
	const how = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	return windows.LockFileEx(windows.Handle(f.Fd()), how, 0, uint32(length), 0, &windows.Overlapped{Offset: uint32(start)}) == nil
}

func dropLock(f descriptor, start, length int64) {
	_ = windows.UnlockFileEx(windows.Handle(f.Fd()), 0, uint32(length), 0, &windows.Overlapped{Offset: uint32(start)})
}

// isLocked is always false: on Windows the only way to test a lock is to take it, and
// BEGIN EXCLUSIVE does that.
func isLocked(descriptor, int64, int64) bool { return false }
