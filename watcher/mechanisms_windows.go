package watcher

var mechanisms = []mechanism{{"handle", newHandles}, poll}
