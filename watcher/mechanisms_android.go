package watcher

// Polling never fails, so pidfd is reached only by name: Android before 12 traps
// its calls, and apps get neither eBPF nor the proc connector.
var mechanisms = []mechanism{poll, {"pidfd", newPidfd}}
