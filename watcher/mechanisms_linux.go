//go:build linux && !android

package watcher

var mechanisms = []mechanism{{"pidfd", newPidfd}, {"ebpf", newEBPF}, {"netlink", newNetlink}, poll}
