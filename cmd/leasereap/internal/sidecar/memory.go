package sidecar

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// returnMemory waits until the first pass has almost stopped allocating, and then returns free
// memory to the system. An idle sidecar would otherwise keep it for minutes.
func returnMemory() {
	const interval, little = 250 * time.Millisecond, 64 << 10
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	for before, end := uint64(0), time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(interval) {
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if now-before < little {
			break
		}
		before = now
	}
	debug.FreeOSMemory()
}
