//go:build !linux

package process

import (
	"os"
	"time"
)

// Nested lists the processes in pid namespaces below ours. Only Linux has any.
func Nested() (map[int][]int, error) { return nil, nil }

// IdleFor reports whether a process has not run for that long. Only Linux tells.
func IdleFor(int, time.Duration) bool { return false }

// TimeShifts returns what time namespaces add to a Start. Only Linux has any.
func TimeShifts(int) (own, machine time.Duration, ok bool) { return 0, 0, true }

// RunsAs reports whether a process has this uid. Only Linux tells, so it goes by our own.
func RunsAs(_, uid int) bool { return uid == os.Geteuid() }

// NamespaceOf returns a process's pid namespace. Only Linux has any.
func NamespaceOf(int, string) string { return "" }

// MayHaveOuterProc reports whether a process's /proc is another namespace's. Only Linux has any.
func MayHaveOuterProc(int, int) bool { return false }

// Root returns the prefix under which we reach the paths that a process sees.
func Root(int) string { return "" }

func cpuTime(int) time.Duration { return 0 }
