//go:build !linux

package process

import "time"

// Nested lists the processes in pid namespaces below ours. Only Linux has any.
func Nested() (map[int][]int, error) { return nil, nil }

// IdleFor reports whether a process has not run for that long. Only Linux tells.
func IdleFor(int, time.Duration) bool { return false }

// TimeShifts returns what time namespaces add to a Start. Only Linux has any.
func TimeShifts(int) (own, machine time.Duration, ok bool) { return 0, 0, true }
