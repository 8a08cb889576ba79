package watcher

var mechanisms = []mechanism{{"pidfd", newPidfd}, poll}
