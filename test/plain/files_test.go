package plain

import (
	"runtime"
	"testing"
)

const (
	staleExited  = "lease-stale owner-exited"
	staleMissing = "lease-stale owner-missing"
	expired      = "lease-reclaimed expired"
)

func notOnWindows(t *testing.T, why string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip(why)
	}
}
